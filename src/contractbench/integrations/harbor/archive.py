"""The archive from which the server's and the verifier's images get our source and the tasks' pack."""

import gzip
import io
import tarfile
from collections.abc import Iterator
from pathlib import Path

from contractbench.errors import UsageError
from contractbench.integrations.harbor.handover import OUTSIDE_PACKS
from contractbench.integrations.pack_files import pack_files
from contractbench.packs.pack import BUILT_IN

# The parts of the package that the server and the verifier need, whatever the pack.
_SOURCES = (
    "*.py",
    "contracts/**/*",
    "diagnosis/**/*",
    "guard/**/*",
    "results/*.py",
    "episode/**/*",
    "runs/__init__.py",
    "runs/recorder.py",
    "runs/resuming.py",
    "sandbox/**/*",
    "packs/*.py",
    "packs/core/**/*",
    "integrations/__init__.py",
    "integrations/pack_files.py",
    "integrations/harbor/*.py",
)
_MOST_PACK_BYTES = 16 << 20
"""Every task's folder holds the archive twice."""


def pack_in_image(pack: Path) -> str:
    """What the images know the pack in this folder as: its name if it is built in, and otherwise a path."""
    return pack.name if pack.parent == BUILT_IN else f"{OUTSIDE_PACKS}/{pack.name}"


def source_archive(pack: Path) -> bytes:
    """The same bytes every time, so that images are built from the cache."""
    root, packed = BUILT_IN.parent, io.BytesIO()
    ours = (file for pattern in _SOURCES for file in root.glob(pattern) if "__pycache__" not in file.parts)
    files = {file.relative_to(root.parent): file for file in ours if file.is_file()}
    home = pack.relative_to(root.parent) if pack.parent == BUILT_IN else Path(pack_in_image(pack))
    try:
        files |= {home / file.relative_to(pack): file for file in _within_limit(pack)}
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for name, file in sorted(files.items()):
                member, content = tarfile.TarInfo(name.as_posix()), file.read_bytes()
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    except OSError as error:
        raise UsageError(f"Can't read {error.filename} for the export: {error.strerror}.") from error
    return gzip.compress(packed.getvalue(), mtime=0)


def _within_limit(pack: Path) -> Iterator[Path]:
    size = 0
    for file in pack_files(pack):
        if (size := size + file.stat().st_size) > _MOST_PACK_BYTES:
            raise UsageError(
                f"The pack goes into every exported task, and {file} takes it past "
                f"{_MOST_PACK_BYTES >> 20} MiB. Move what its tasks don't need out of {pack}."
            )
        yield file
