"""The files of a pack's folder that another machine needs."""

import os
from collections.abc import Iterator
from pathlib import Path

LEDGER = ".contractbench-export.json"
"""It marks a folder that an export wrote."""


def pack_files(pack: Path) -> Iterator[Path]:
    """All but hidden files, which may hold keys, and caches, virtual environments and earlier exports."""
    for folder, subfolders, names in os.walk(pack, followlinks=True):
        if folder != str(pack) and not {"pyvenv.cfg", LEDGER}.isdisjoint(names):
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name != "__pycache__"]
        yield from filter(Path.is_file, (Path(folder, name) for name in names if not name.startswith(".")))
