"""Seeded values. Each is a hash of the episode's seed and its own name, so adding one changes no other."""

import base64
import hashlib
import hmac
import uuid
from collections.abc import Callable, Sequence
from typing import TypeVar

from contractbench.contracts.dials import YEAR

T = TypeVar("T")

FIRST_EVALUATION_SEED = 1 << 32
"""Runs draw their seeds from here up; lower ones are left for training."""
SEED_LIMIT = 1 << 53

_FIRST_EPOCH = 1_767_225_600  # 2026-01-01T00:00:00Z


class Draw:
    """A named stream of random values, the same on every platform and Python version."""

    def __init__(self, *names: object) -> None:
        self._key = hashlib.sha256("\0".join(map(str, names)).encode()).digest()
        self._drawn = 0

    def raw(self, size: int) -> bytes:
        self._drawn += 1
        return hashlib.shake_256(self._key + self._drawn.to_bytes(8)).digest(size)

    def hex(self, length: int) -> str:
        return self.raw((length + 1) // 2).hex()[:length]

    def urlsafe(self, length: int) -> str:
        return base64.urlsafe_b64encode(self.raw(length))[:length].decode()

    def base64(self, size: int) -> str:
        """`size` bytes in padded standard Base64."""
        return base64.b64encode(self.raw(size)).decode()

    def awkward_base64(self, size: int) -> str:
        """Base64 that is guaranteed to contain both `+` and `/`."""
        while not {"+", "/"} <= set(text := self.base64(size)):
            pass
        return text

    def text(self, alphabet: str, length: int) -> str:
        return "".join(self.choice(alphabet) for _ in range(length))

    def uuid(self) -> str:
        return str(uuid.UUID(bytes=self.raw(16), version=4))

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return low + int.from_bytes(self.raw(16)) % (high - low + 1)

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def sample(self, options: Sequence[T], count: int) -> list[T]:
        """`count` distinct options, in random order."""
        return sorted(options, key=lambda _: self.raw(8))[:count]


Shape = Callable[[Draw], str]
"""How to make one value of an artifact."""


def hexadecimal(length: int, prefix: str = "") -> Shape:
    return lambda draw: prefix + draw.hex(length)


def urlsafe(length: int, prefix: str = "") -> Shape:
    return lambda draw: prefix + draw.urlsafe(length)


def episode_seed(run_seed: int, task: str, run_index: int) -> int:
    """The seed of one episode of a run. It is the same for every agent, so all get the same instances."""
    return Draw("episode", run_seed, task, run_index).integer(FIRST_EVALUATION_SEED, SEED_LIMIT - 1)


def retry_seed(run_seed: int) -> int:
    """The run seed of second attempts, which gives them fresh instances."""
    return episode_seed(run_seed, "second attempts", 0)


def epoch_for(seed: int) -> int:
    """The Unix time at which the virtual clock starts."""
    return _FIRST_EPOCH + Draw("epoch", seed).integer(0, YEAR - 1)


def sha256(*parts: str | bytes) -> str:
    """The hex SHA-256 of the parts joined with no separator; text counts as UTF-8."""
    return hashlib.sha256(b"".join(map(_as_bytes, parts))).hexdigest()


def hmac_sha256(key: str | bytes, message: str | bytes) -> str:
    """The hex HMAC-SHA256; text counts as UTF-8."""
    return hmac.new(_as_bytes(key), _as_bytes(message), "sha256").hexdigest()


def _as_bytes(part: str | bytes) -> bytes:
    return part if isinstance(part, bytes) else part.encode(errors="surrogatepass")
