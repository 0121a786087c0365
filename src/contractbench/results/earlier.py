"""Setting results aside, so that a run can start afresh and nothing that was paid for is lost."""

import time
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from contractbench.results.archive import EARLIER
from contractbench.results.folders import folder_name, locked, unwritable


def set_aside(outdir: Path, agents: Iterable[str]) -> Path | None:
    """Move these agents' runs, second attempts and points of sweeps into one new folder, and give that."""
    homes = [outdir, *sorted(outdir.glob("*=*"))]
    existing = [
        folder for agent in agents for home in homes if (folder := home / folder_name(agent)).is_dir()
    ]
    for folder in existing:
        with locked(folder):  # It refuses a folder that a run is writing to, and removes an empty one.
            pass
    stamp = time.strftime("%Y-%m-%dT%H%M%SZ", time.gmtime())
    names = (stamp if number == 1 else f"{stamp}-{number}" for number in count(1))
    aside = next(place for name in names if not (place := outdir / EARLIER / name).exists())
    for folder in filter(Path.is_dir, existing):
        try:
            (target := aside / folder.relative_to(outdir)).parent.mkdir(parents=True, exist_ok=True)
            folder.rename(target)
        except OSError as error:
            raise unwritable(aside, error) from error
    return aside if aside.exists() else None
