#!/bin/sh
set -e
[ "$1" != mcp ] || servers='"contractbench": {
  "type": "remote",
  "url": "{env:CONTRACTBENCH_MCP_URL}",
  "headers": {"Authorization": "Bearer {env:CONTRACTBENCH_MCP_TOKEN}"}
}'
cat >opencode.json <<END
{
  "model": "probe/contractbench-probe",
  "autoupdate": false,
  "share": "disabled",
  "provider": {
    "probe": {
      "npm": "@ai-sdk/openai-compatible",
      "options": {"baseURL": "$OPENAI_BASE_URL", "apiKey": "$OPENAI_API_KEY"},
      "models": {"contractbench-probe": {}}
    }
  },
  "mcp": {$servers}
}
END
OPENCODE_DISABLE_MODELS_FETCH=1 exec opencode run
