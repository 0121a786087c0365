"""Finding packs and tasks by name: built in, installed with an entry point, or in a folder."""

from functools import cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from contractbench.errors import UsageError, unknown
from contractbench.packs.info import TaskInfo
from contractbench.packs.pack import BUILT_IN, MANIFEST, Pack, read_pack

ENTRY_POINTS = "contractbench.packs"

PackName = str | PathLike[str]


def load_pack(pack: PackName = "core") -> Pack:
    """The pack with this name, or in this folder. A pack is code: load only those that you trust."""
    name = str(pack)
    if name in _built_in():
        return read_pack(_built_in()[name])
    if (Path(name) / MANIFEST).is_file():
        return read_pack(Path(name).resolve())
    if name in _installed():
        return read_pack(_installed_folder(name))
    if Path(name).is_dir() or "/" in name:
        raise UsageError(f"{name} is not a pack: it has no {MANIFEST}. `contractbench new FOLDER` makes one.")
    raise unknown("pack", name, pack_names())


def pack_names() -> list[str]:
    """The built-in packs, then the installed ones."""
    return list(dict.fromkeys([*_built_in(), *_installed()]))


def list_tasks(pack: PackName = "core") -> list[TaskInfo]:
    """The tasks of a pack."""
    return load_pack(pack).select()


def find_task(name: str, pack: PackName | None = None) -> TaskInfo:
    """The task with this name in `pack`, or else in whichever built-in pack has it."""
    if pack is not None:
        return load_pack(pack).task(name)
    packs = [read_pack(folder) for folder in _built_in().values()]
    for each in packs:
        if name in each.task_folders:
            return each.task(name)
    raise unknown("task", name, [task for each in packs for task in each.task_folders])


@cache
def _built_in() -> dict[str, Path]:
    return {file.parent.name: file.parent for file in sorted(BUILT_IN.glob(f"*/{MANIFEST}"))}


def _installed() -> dict[str, str]:
    """The package that holds each installed pack."""
    from importlib.metadata import entry_points

    return {point.name: point.module for point in entry_points(group=ENTRY_POINTS)}


def _installed_folder(name: str) -> Path:
    package = _installed()[name]
    spec = find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise UsageError(f"The entry point of pack {name} must name a package, and {package} is none.")
    return Path(next(iter(spec.submodule_search_locations))).resolve()
