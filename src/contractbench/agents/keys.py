"""Reading API keys from the environment or `.env`, and hiding the secrets that come from elsewhere."""

import os
import re
from pathlib import Path

from dotenv import dotenv_values

from contractbench.errors import UsageError
from contractbench.results.privacy import SECRET_VARIABLES, redact, redact_reply, with_names

_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.~+/=%-]{12,}")
_SEPARATOR = re.compile(r"[\s;,:]+")
_SHORTEST_SECRET, _SHORTEST_PART = 4, 8


def load_environment() -> None:
    """Add the variables of `.env` in the current folder. Those that already have a value keep it."""
    path = Path(".env")
    try:
        values = dotenv_values(path, encoding="utf-8-sig")
        os.environ.update(
            {name: value for name, value in values.items() if value and not os.environ.get(name)}
        )
    except OSError as error:
        raise UsageError(f"Can't read {path.absolute()}: {error.strerror}.") from None
    except ValueError:
        raise UsageError(f"{path.absolute()} is not UTF-8 text. Save it again as UTF-8.") from None


def read_key(variable: str) -> str | None:
    """The key in an environment variable, which `redact` hides from then on."""
    SECRET_VARIABLES.add(variable)
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a character that no API key has. Copy the key again.")
    return key or None


class Secrets:
    """Hides API keys, and also headers' values and the tokens that a cloud's SDK fetched."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._tokens: dict[str, str] = {}

    def add(self, name: str, value: str) -> None:
        if len(value) >= _SHORTEST_SECRET:
            self._names[value] = name
        self._names |= {part: name for part in _SEPARATOR.split(value) if len(part) >= _SHORTEST_PART}
        self.add_tokens(name, value)

    def add_tokens(self, name: str, value: str) -> None:
        """Add the words of `value` that look like a credential, such as the one after `Bearer`."""
        self._tokens |= dict.fromkeys(filter(_TOKEN.fullmatch, _SEPARATOR.split(value)), name)

    def hide(self, text: str) -> str:
        return with_names(redact(text), self._names | self._tokens)

    def hide_in_reply(self, text: str) -> str:
        """Hides only credentials. A value such as `application/json` may also be in an honest command."""
        return with_names(redact_reply(text), self._tokens)
