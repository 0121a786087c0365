"""Writing generated files into a folder, without harm to anything else in it."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from contractbench.errors import UsageError
from contractbench.files import replace_files
from contractbench.integrations.pack_files import LEDGER

_DIGESTS = TypeAdapter(dict[str, str])


def write_generated(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace the last export with `files`. If a file in the way was edited or is not ours, do nothing."""
    digests = {name: _digest(content) for name, content in files.items()}
    try:
        earlier = _read_ledger(folder)
        for name in sorted(digests.keys() | earlier.keys()):
            _require_ours(folder, name, {digests.get(name), earlier.get(name)})
        ledger = {folder / LEDGER: _DIGESTS.dump_json(digests, indent=1)}
        replace_files(ledger | {folder / name: content for name, content in files.items()})
        for name in earlier.keys() - digests.keys():
            _remove(folder, name)
        for name in files:
            if name.endswith(".sh"):
                (folder / name).chmod(0o755)
    except OSError as error:
        raise UsageError(f"Can't write to {folder}: {error.strerror}. Give another --output.") from error


def _read_ledger(folder: Path) -> dict[str, str]:
    try:
        return _DIGESTS.validate_json((folder / LEDGER).read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        raise _in_the_way(folder / LEDGER) from None


def _require_ours(folder: Path, name: str, digests: set[str | None]) -> None:
    file, root = folder / name, folder.resolve()
    if file.resolve() != root / name or not file.resolve().is_relative_to(root):
        raise _in_the_way(file)
    if blocking := [each for each in file.parents if each.is_file()]:
        raise _in_the_way(blocking[0])
    if file.exists() and not (file.is_file() and _digest(file.read_bytes()) in digests):
        raise _in_the_way(file)


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink(missing_ok=True)
    with suppress(OSError):  # A folder stays while anything is in it.
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def _in_the_way(file: Path) -> UsageError:
    return UsageError(
        f"{file} is in the way, and is not as an export left it. Move it, or give another --output. "
        "Nothing was changed."
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
