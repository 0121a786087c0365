"""Probing a framework where it can reach only loopback, and write only in a scratch home folder."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_PROJECT, _HOME = Path(__file__).parents[1], "/tmp/home"


def probe_in_isolation(command: Sequence[str], programs: Sequence[Path], flags: Sequence[str] = ()) -> Any:
    """Probe's JSON. `programs` are the folders to put on PATH before the system's."""
    probe = [sys.executable, "-m", "contractbench", "probe", "--format", "json", *flags]
    ran = run_in_isolation([*probe, "--", "env", "-u", "PYTHONPATH", *command], programs)
    if not ran.stdout or (found := json.loads(ran.stdout))["problem"]:
        raise SystemExit(f"Probing `{' '.join(command)}` failed:\n{ran.stderr}")
    return found


def run_in_isolation(
    command: Sequence[str], programs: Sequence[Path], writable: Sequence[Path] = ()
) -> subprocess.CompletedProcess[str]:
    environment = {
        "PATH": os.pathsep.join([*map(str, programs), "/usr/local/bin", "/usr/bin", "/bin"]),
        "HOME": _HOME,
        # Probe's scratch folder is inside the working folder, since some agents refuse to look outside it.
        "TMPDIR": f"{_HOME}/work/tmp",
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(_PROJECT / "src"),
    }
    walls = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    for folder in (_PROJECT, sys.prefix, *(each.parent for each in programs)):  # They may be under /tmp.
        walls += ["--ro-bind", str(folder), str(folder)]
    for folder in writable:
        walls += ["--bind", str(folder), str(folder)]
    walls += ["--dir", environment["TMPDIR"], "--chdir", f"{_HOME}/work"]
    walls += ["--unshare-net", "--unshare-pid", "--die-with-parent"]
    return subprocess.run(
        [_bwrap(), *walls, *command],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def _bwrap() -> str:
    if not (path := shutil.which("bwrap")):
        raise SystemExit("bwrap keeps the frameworks off the network. Add it with `make system-packages`.")
    return path
