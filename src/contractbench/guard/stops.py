"""The kinds of `GuardError` that stand for a mistake, so that an episode can label one by its type.

Fields have defaults because `pickle` and `copy` make an exception again from its message alone.
"""

from contractbench.diagnosis.labels import Cause
from contractbench.errors import GuardError


class Expired(GuardError):
    pass


class BadOptions(GuardError):
    """What follows a handle can't be read, or its slice is out of range."""


class UnknownHandle(GuardError):
    def __init__(self, message: str, handle: str = "") -> None:
        super().__init__(message)
        self.handle = handle


class DamagedCopy(GuardError):
    def __init__(self, message: str, cause: Cause = Cause.CHARS_CHANGED) -> None:
        super().__init__(message)
        self.cause = cause
