"""Finding stored episodes, in a folder or in a bundle. A bundle is read in place and never unpacked."""

import io
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from importlib.resources.abc import Traversable
from operator import truediv
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from contractbench.errors import UsageError
from contractbench.files import is_stray

MAX_BUNDLE_BYTES = 4 << 30
MAX_FILE_BYTES = 256 << 20
MAX_FILES = 500_000

PLAN, UNSCORED, UNPLAYED = "planned_episodes.json", "unscored.jsonl", "unplayed.json"
HISTORY, MANIFEST = "history.jsonl", "bundle.json"
EARLIER = ".earlier"
"""Where results are set aside. It is hidden, so no reader pools them with the new ones."""

_EPISODE_FILES = frozenset({"reward.json", "reward.txt", "agent_trace.json"})
_RUN_FILES = frozenset({PLAN, UNSCORED, UNPLAYED, HISTORY})
_RUN = re.compile(r"run_[0-9]+")
_Child = TypeVar("_Child", bound=Traversable | os.DirEntry[str])
_Tree = dict[str, "_Tree | zipfile.ZipInfo"]


@contextmanager
def open_results(path: str | os.PathLike[str]) -> Iterator[Traversable]:
    """A results folder, a bundle, or a folder inside one. Raises UsageError for anything else."""
    wanted = Path(path)
    path = next((parent for parent in wanted.parents if parent.is_file()), wanted)
    if path.is_dir():
        yield path
        return
    if not path.is_file():
        raise UsageError(f"There are no results at {path}. Give a results folder or a bundle.")
    if path.stat().st_size > MAX_BUNDLE_BYTES:
        raise UsageError(f"Refusing {path}: it is larger than {MAX_BUNDLE_BYTES >> 30} GiB.")
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        raise UsageError(f"{path} is neither a results folder nor a readable bundle: {error}.") from error
    with archive:
        try:
            tree = _index(archive.infolist())
        except ValueError as error:
            raise UsageError(f"Refusing {path}: {error}.") from error
        parts = wanted.relative_to(path).parts
        # Zipping an unpacked bundle's folder puts everything inside that folder.
        top = next(iter(tree.values())) if len(tree) == 1 else None
        if isinstance(top, dict) and MANIFEST in top and tree.keys().isdisjoint(parts[:1]):
            tree = top
        root = reduce(truediv, parts, _Member(archive, str(path), tree))
        if not root.is_dir():
            raise UsageError(f"There is no episode at {wanted}. To list some, give {path} alone.")
        yield root


class Contents(NamedTuple):
    episodes: list[Traversable]
    agents: list[Traversable]
    """The folders that hold runs, or a plan or other run state."""
    bundles: list[Traversable]
    """The folders that hold a manifest."""
    archives: list[Path]
    """The zip files on disk, which are not opened."""


def scan(root: Traversable) -> Contents:
    """The folders at or under `root`, by path. Hidden ones, with unfinished episodes, are skipped."""
    found = Contents([], [], [], [])
    if isinstance(root, Path):
        _scan_disk(str(root), found, set())
    else:
        _scan_bundle(root, found)
    return found


def _scan_bundle(folder: Traversable, found: Contents) -> None:
    children = {child.name: child for child in folder.iterdir()}
    for child in _visit(folder, children, found):
        if child.is_dir():
            _scan_bundle(child, found)


def _scan_disk(folder: str, found: Contents, seen: set[tuple[int, int]]) -> None:
    try:
        status = os.stat(folder)  # noqa: PTH116 (paths as strings halve the time of a large walk)
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
    except FileNotFoundError:
        return  # A run is replacing an errored episode.
    except OSError as error:
        raise UsageError(f"Can't read the folder {folder}: {error.strerror}.") from error
    # Links are followed, but a folder that is reached twice counts once.
    if (identity := (status.st_dev, status.st_ino)) not in seen:
        seen.add(identity)
        for entry in _visit(Path(folder), entries, found):
            if entry.is_dir():
                _scan_disk(entry.path, found, seen)
            elif entry.name.lower().endswith(".zip"):
                found.archives.append(Path(entry.path))


def _visit(folder: Traversable, children: Mapping[str, _Child], found: Contents) -> list[_Child]:
    """Note what kind of folder it is, and give what is to be searched in it."""
    if not _EPISODE_FILES.isdisjoint(children):
        found.episodes.append(folder)
        return []
    if not _RUN_FILES.isdisjoint(children) or any(map(_RUN.fullmatch, children)):
        found.agents.append(folder)
    if MANIFEST in children:
        found.bundles.append(folder)
    return [children[name] for name in sorted(children) if name[0] != "." and not is_stray(name)]


def _index(members: list[zipfile.ZipInfo]) -> _Tree:
    if len(members) > MAX_FILES:
        raise ValueError(f"it holds more than {MAX_FILES:,} files")
    if sum(member.file_size for member in members) > MAX_BUNDLE_BYTES:
        raise ValueError(f"it unpacks to more than {MAX_BUNDLE_BYTES >> 30} GiB")
    root: _Tree = {}
    for member in members:
        *parents, name = parts = _safe_parts(member)
        if any(map(is_stray, parts)):
            continue
        is_folder = member.filename.endswith(("/", "\\"))
        folder = root
        for parent in [*parents, name] if is_folder else parents:
            child = folder.setdefault(parent, {})
            if not isinstance(child, dict):
                raise ValueError(f"{member.filename!r} lies inside a file")
            folder = child
        if not is_folder and folder.setdefault(name, member) is not member:
            raise ValueError(f"it holds {member.filename!r} twice")
    return root


def _safe_parts(member: zipfile.ZipInfo) -> list[str]:
    name = member.filename
    parts = name.replace("\\", "/").removesuffix("/").split("/")  # Windows PowerShell writes backslashes.
    if parts[0].endswith(":") or not {"", ".", ".."}.isdisjoint(parts):
        raise ValueError(f"the path {name!r} escapes it")
    if len(parts) > 64:
        raise ValueError(f"the path {name[:80]!r}... is nested too deeply")
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise ValueError(f"{name!r} is a link or a device")
    if member.file_size > MAX_FILE_BYTES:
        raise ValueError(f"{name!r} unpacks to more than {MAX_FILE_BYTES >> 20} MiB")
    # Python can't limit the decompressed size of the other methods.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
        raise ValueError(f"{name!r} is encrypted, or compressed by a method other than deflate")
    return parts


class _Member(Traversable):
    """A path in a bundle. `zipfile.Path` is too slow: it scans the whole archive to list one folder."""

    def __init__(self, archive: zipfile.ZipFile, path: str, node: _Tree | zipfile.ZipInfo | None) -> None:
        self._archive, self._path, self._node = archive, path, node

    def __str__(self) -> str:
        return self._path

    @property
    def name(self) -> str:
        return self._path.rpartition("/")[2]

    def is_dir(self) -> bool:
        return isinstance(self._node, dict)

    def is_file(self) -> bool:
        return isinstance(self._node, zipfile.ZipInfo)

    def iterdir(self) -> Iterator[Traversable]:
        if not isinstance(self._node, dict):
            raise NotADirectoryError(f"{self} is not a folder")
        return map(self.joinpath, self._node)

    def joinpath(self, *descendants: Any) -> Traversable:
        path, node = self._path, self._node
        for part in "/".join(map(str, descendants)).split("/"):
            path, node = f"{path}/{part}", node.get(part) if isinstance(node, dict) else None
        return _Member(self._archive, path, node)

    def __truediv__(self, child: Any) -> Traversable:
        return self.joinpath(child)

    def read_bytes(self) -> bytes:
        if not isinstance(self._node, zipfile.ZipInfo):
            raise FileNotFoundError("there is no such file")
        try:
            with self._archive.open(self._node) as file:
                # Reading a fixed amount guards against a file that understates its size.
                return file.read(self._node.file_size + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise OSError(f"the bundle is damaged ({error})") from error

    def read_text(self, encoding: str | None = None) -> str:
        return self.read_bytes().decode(encoding or "utf-8")

    def open(self, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        content = io.BytesIO(self.read_bytes())
        return content if "b" in mode else io.TextIOWrapper(content, *args, **kwargs)
