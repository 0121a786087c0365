#!/bin/sh
set -e
mkdir -p "$HOME/.codex"
cat >"$HOME/.codex/config.toml" <<END
model = "contractbench-probe"
model_provider = "probe"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.probe]
name = "probe"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
END
[ "$1" != mcp ] || cat >>"$HOME/.codex/config.toml" <<END

[mcp_servers.contractbench]
url = "$CONTRACTBENCH_MCP_URL"
bearer_token_env_var = "CONTRACTBENCH_MCP_TOKEN"
required = true
END
exec codex exec --skip-git-repo-check --sandbox workspace-write -
