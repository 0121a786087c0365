"""The reference client, with one flaw each.

A class is pasted into a solution, with its bases, right after the reference client. So it can use only the
standard library, and imports what it needs itself.
"""

from typing import Any

from contractbench.packs.client import Client, Reply


class Flawed(Client):
    amount = 0.0
    chance_seed = 0


class Reencoder(Flawed):
    def send(self, method: str, target: str, headers: dict[str, str], body: bytes | None) -> Reply:
        from urllib.parse import parse_qsl, urlencode

        path, mark, query = target.partition("?")
        query = urlencode(parse_qsl(query, keep_blank_values=True), safe="/=")
        return super().send(method, path + mark + query, headers, body)


class Dawdler(Flawed):
    begun = False

    def send(self, method: str, target: str, headers: dict[str, str], body: bytes | None) -> Reply:
        if self.begun:
            self.wait(self.amount)
        self.begun = True
        return super().send(method, target, headers, body)


class Impatient(Flawed):
    def wait(self, seconds: float | str) -> None:
        super().wait(min(float(seconds), 1))

    def send(self, method: str, target: str, headers: dict[str, str], body: bytes | None) -> Reply:
        import json
        from collections import defaultdict

        # It presses on without the fields that it came too early for.
        reply = super().send(method, target, headers, body)
        vars(reply)["json"] = lambda: json.loads(reply.body, object_hook=lambda each: defaultdict(str, each))
        return reply


class Copier(Flawed):
    """Passes the URL, and each string in a header, a form or a JSON body, through `copy`."""

    def copy(self, value: str) -> str:
        raise NotImplementedError

    def copy_url(self, url: str) -> str:
        raise NotImplementedError

    def copy_all(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: item if key == "Content-Type" else self.copy_all(item) for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.copy_all(item) for item in value]
        return self.copy(value) if isinstance(value, str) else value

    def request(self, method: str, url: str, headers: dict[str, str] | None = None, **options: Any) -> Reply:
        return super().request(method, self.copy_url(url), self.copy_all(headers), **self.copy_all(options))


class Cutter(Copier):
    def copy(self, value: str) -> str:
        return value[: int(self.amount)]

    def copy_url(self, url: str) -> str:
        return url[: max(int(self.amount), len(url.partition("?")[0]))]


class Typist(Copier):
    def __init__(self) -> None:
        import random

        super().__init__()
        self.chance = random.Random(self.chance_seed).random

    def copy(self, value: str) -> str:
        return "".join(self.slip(each) if self.chance() < self.amount else each for each in value)

    def copy_url(self, url: str) -> str:
        path, mark, query = url.partition("?")
        return path + mark + self.copy(query)

    def slip(self, character: str) -> str:
        others = "0123456789abcdef".replace(character.lower(), "")
        return others[int(self.chance() * len(others))]


class HandleCutter(Cutter):
    def copy(self, value: str) -> str:
        return super().copy(str(value))

    def copy_url(self, url: str) -> str:
        return self.copy(url) if url.startswith("guard_url_") else super().copy_url(str(url))


class HandleTypist(Typist):
    def copy_url(self, url: str) -> str:
        """A URL's handle has no query, and is retyped all the same."""
        before, mark, rest = url.partition("guard_url_")
        return super().copy_url(before) + self.copy(mark + rest)
