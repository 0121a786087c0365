"""The frameworks of the survey, and how each is installed."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

LAUNCHERS = Path(__file__).parent / "launchers"
_OPENAI = "openai==3.76.1"


@dataclass(frozen=True, slots=True)
class Framework:
    key: str
    """The name of its folder in the cache."""
    name: str
    packages: tuple[str, ...]
    """What is installed, the framework first: `NAME==VERSION` from PyPI, or `NAME@VERSION` from npm."""
    launcher: str
    settings: str
    has_mcp: bool = False
    """Whether its launcher also connects it to probe's MCP server, if given the argument `mcp`."""

    @property
    def from_npm(self) -> bool:
        return "==" not in self.packages[0]

    @property
    def version(self) -> str:
        return self.packages[0].rpartition("@" if self.from_npm else "==")[2]

    @property
    def command(self) -> list[str]:
        return ["python" if self.launcher.endswith(".py") else "sh", str(LAUNCHERS / self.launcher)]

    def install(self, cache: Path) -> Path:
        """Install it in a folder of its own, unless it is there. Gives the folder of its programs."""
        folder = cache / self.key
        stamp, wanted = folder / "installed", " ".join(self.packages)
        if not (stamp.exists() and stamp.read_text() == wanted):
            print(f"Installing {wanted} into {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            if self.from_npm:
                installer = ["npm", "install", "--prefix", str(folder), "--no-audit", "--no-fund", "--silent"]
            else:
                subprocess.run([sys.executable, "-m", "venv", folder], check=True)
                installer = [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet"]
            subprocess.run([*installer, *self.packages], check=True)
            stamp.write_text(wanted)
        return folder / ("node_modules/.bin" if self.from_npm else "bin")


FRAMEWORKS = (
    Framework(
        "codex",
        "Codex CLI",
        ("@openai/codex@0.177.3",),
        "codex.sh",
        "`codex exec --sandbox workspace-write`, with a model name that it doesn't know",
        has_mcp=True,
    ),
    Framework(
        "deepagents",
        "deepagents",
        ("deepagents==0.7.32", "langchain-openai==1.8.11", _OPENAI),
        "deep_agent.py",
        "`create_deep_agent` with `LocalShellBackend`, and a model name that it doesn't know",
    ),
    Framework(
        "inspect",
        "Inspect AI",
        ("inspect-ai==0.3.298", _OPENAI),
        "inspect_react.py",
        "`react` with `bash()`, in the `local` sandbox",
    ),
    Framework(
        "mini-swe-agent",
        "mini-swe-agent",
        ("mini-swe-agent==2.4.6",),
        "mini.sh",
        "`mini -y --exit-immediately`",
    ),
    Framework(
        "openai-agents",
        "OpenAI Agents SDK",
        ("openai-agents==0.28.0",),
        "agents_sdk.py",
        "A shell function of ours as its tool, and `max_turns=200`",
    ),
    Framework(
        "opencode",
        "opencode",
        ("opencode-ai@1.19.5",),
        "opencode.sh",
        "`opencode run`, with the prompt on standard input and a model name that it doesn't know",
        has_mcp=True,
    ),
    Framework(
        "pydantic-ai",
        "pydantic-ai",
        ("pydantic-ai-slim[openai]==2.82.0",),
        "pydantic_agent.py",
        "A shell function of ours as its tool, and `request_limit=200`",
    ),
)
