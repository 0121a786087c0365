"""Where this installation came from, as pip recorded it."""

import json
import shlex
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

_CLONE = Path(__file__).parents[2]


def commit() -> str | None:
    """The commit that pip installed, or that of the clone that we run from."""
    if vcs := _direct_url().get("vcs_info"):
        return str(vcs["commit_id"])
    if (_CLONE / ".git").exists() and (_CLONE / "src/contractbench").is_dir():
        with suppress(OSError, subprocess.CalledProcessError):
            describe = "git --no-optional-locks describe --always --dirty --abbrev=40 --exclude=*"
            return subprocess.check_output(
                describe.split(), cwd=_CLONE, encoding="utf-8", stderr=subprocess.DEVNULL
            ).strip()
    return None


def install_command(extra: str) -> str:
    """The command that adds an extra, and keeps ContractBench itself as it is installed."""
    origin = _direct_url()
    if origin.get("dir_info", {}).get("editable"):
        return f"pip install -e {shlex.quote(f'{_CLONE}[{extra}]')}"
    url = origin.get("url")
    if vcs := origin.get("vcs_info"):
        # pip 23 takes no git URL without a host here.
        url = f"{vcs['vcs']}+{origin['url'].replace('file:///', 'file://localhost/')}@{vcs['commit_id']}"
    return f"pip install {shlex.quote(f'contractbench[{extra}]' + (f' @ {url}' if url else ''))}"


def _direct_url() -> dict[str, Any]:
    with suppress(metadata.PackageNotFoundError, ValueError):
        return dict(json.loads(metadata.distribution("contractbench").read_text("direct_url.json") or "{}"))
    return {}
