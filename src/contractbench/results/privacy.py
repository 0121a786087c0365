"""Keeping API keys, private paths and addresses out of text."""

import hashlib
import os
import re
from collections.abc import Mapping

SECRET_VARIABLES = {"AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK", "AZURE_CLIENT_CERTIFICATE_PASSWORD"}
"""The environment variables that a key has been read from. Names like *_API_KEY are redacted too."""

_SECRET_ENDINGS = ("_API_KEY", "_ACCESS_KEY", "_SECRET_KEY", "_SECRET", "_TOKEN")
_WORDS = re.compile(r"[A-Za-z_-]{1,15}")
_URL = re.compile(r"\b[a-z][a-z0-9+.-]*://[^\s'\"<>)]+")
_TRACEBACK_FOLDER = re.compile(r'(?<=File ")[^"\n]*[/\\]')
_WINDOWS_FOLDER = r"\b[A-Za-z]:[/\\]+(?:[^\n/\\'\":]+[/\\]+)+"
_FOLDER = re.compile(rf"{_WINDOWS_FOLDER}|(?<![\w.…~])~?/(?:[^\s/'\":]+/)+")
_PATH_IN_NAME = re.compile(rf"{_WINDOWS_FOLDER}|(?:^|(?<=[\s/:='\"]))~?/(?:[^\s/'\"]+/)+")


def secrets() -> dict[str, str]:
    """The name of each key's variable, by the key, longest first."""
    keys = {
        os.environ[name].strip(): name
        for name in os.environ
        if name in SECRET_VARIABLES or name.endswith(_SECRET_ENDINGS)
    }
    return {key: keys[key] for key in sorted(keys, key=len, reverse=True) if not _is_placeholder(key)}


def redact(text: str) -> str:
    """Replace each API key in `text` with the name of its variable."""
    return with_names(text, secrets())


def redact_reply(text: str) -> str:
    """For a reply that is about to be acted on, where a needless change would fail the model.

    A provider can repeat only the keys that it is sent, so no other variable counts.
    """
    sent = {os.environ.get(variable, "").strip() for variable in SECRET_VARIABLES}
    return with_names(
        text, {key: name for key, name in secrets().items() if key in sent and not _WORDS.fullmatch(key)}
    )


def with_names(text: str, names: Mapping[str, str]) -> str:
    """Put each secret's name in its place. The longest goes first, since it may hold another."""
    for secret in sorted(names, key=len, reverse=True):
        text = text.replace(secret, f"[{names[secret]}]")
    return text


def public_name(name: str) -> str:
    """A name that is a path keeps its last part, and a digest to tell it from others."""

    def digest(match: re.Match[str]) -> str:
        return f"[{hashlib.sha256(match[0].encode()).hexdigest()[:6]}]/"

    return _PATH_IN_NAME.sub(digest, _URL.sub(digest, redact(name)))


def without_places(text: str) -> str:
    return _FOLDER.sub("…/", _TRACEBACK_FOLDER.sub("…/", _URL.sub("[address]", text)))


def _is_placeholder(key: str) -> bool:
    # Local servers are given words like EMPTY or ollama, and replacing those would damage honest text.
    return len(key) < 8 or (key.isalpha() and len(key) < 16)
