"""A guard's state as JSON, and as a file."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from contractbench.errors import UsageError
from contractbench.files import replacing, write_file
from contractbench.guard.memory import Entry, Memory

FORMAT = 1
_PRIVATE = 0o600


def state_of(memory: Memory, shortest: int) -> dict[str, Any]:
    # As one string, since a database that stores JSON may reorder keys, rewrite numbers or refuse a NUL.
    content = json.dumps(
        {
            "key": memory.key.hex(),
            "shortest": shortest,
            "max_bytes": memory.max_bytes,
            "max_values": memory.max_values,
            "forgotten": memory.forgotten,
            "entries": [asdict(entry) for entry in memory.entries.values()],
            "notes": list(memory.notes),
        }
    )
    return {"guard_format": FORMAT, "sha256": _checksum(content), "content": content}


def from_state(state: Any, source: str) -> tuple[Memory, int]:
    version = state.get("guard_format") if isinstance(state, Mapping) else None
    if isinstance(version, int) and version > FORMAT:
        raise UsageError(f"{source} was saved by a newer ContractBench. Upgrade to load it.")
    try:
        if version != FORMAT or state["sha256"] != _checksum(state["content"]):
            raise _damaged(source)
        content = json.loads(state["content"])
        memory = Memory(bytes.fromhex(content["key"]), content["max_bytes"], content["max_values"])
        for entry in content["entries"]:
            memory.add(Entry(**entry))
        memory.notes.update(dict.fromkeys(content["notes"]))
        memory.forgotten = content["forgotten"]
        return memory, content["shortest"]
    except (AttributeError, LookupError, TypeError, ValueError):
        raise _damaged(source) from None


def write(state: Mapping[str, Any], path: Path) -> None:
    with replacing(path) as draft:
        draft.touch(_PRIVATE)
        write_file(draft, json.dumps(state).encode(), durable=draft != path)
        if path.is_file():  # The draft will take its permissions.
            path.chmod(_PRIVATE)


def read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Can't read a guard's state from {path}: {error.strerror}.") from error
    except (ValueError, RecursionError):
        raise _damaged(str(path)) from None


def _damaged(source: str) -> UsageError:
    return UsageError(
        f"{source} is damaged, or is not a guard's state. Load an earlier copy, or start without it. The "
        "old handles will then be unknown."
    )


def _checksum(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()
