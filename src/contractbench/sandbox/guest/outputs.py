"""Reading the agent's output files, whatever it has put in their place."""

from __future__ import annotations

import os
import stat

from . import frames


def read_output(folder: str, name: str) -> bytes | None:
    """None if absent. Empty unless it is a regular file of a sane size, reached through no link."""
    *parents, leaf = [os.path.basename(folder), *name.split("/")]
    opened = []
    try:
        opened.append(os.open(os.path.dirname(folder), os.O_RDONLY | os.O_DIRECTORY))
        for parent in parents:
            opened.append(os.open(parent, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=opened[-1]))
        opened.append(os.open(leaf, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=opened[-1]))
        status = os.fstat(opened[-1])
        if not stat.S_ISREG(status.st_mode) or status.st_size > frames.MAX_PAYLOAD:
            return b""
        return os.read(opened[-1], status.st_size)
    except FileNotFoundError:
        return None
    except OSError:
        return b""
    finally:
        for fd in opened:
            os.close(fd)
