"""The HTTP client that is pasted into reference solutions. Importing `http.client` would cost them 25 ms."""

import json
import re
import socket
import sys
import time
from typing import Any


class Reply:
    def __init__(self, response: bytes) -> None:
        head, self.body = response.split(b"\r\n\r\n", 1)
        first, *fields = head.decode("latin-1").split("\r\n")
        self.status = int(first.split()[1])
        self.headers = dict(field.split(": ", 1) for field in fields)
        self.text = self.body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.body)

    def __getitem__(self, field: str) -> Any:
        return self.json()[field]

    def find(self, pattern: str) -> str:
        """The first group of a pattern in an HTML page, unescaped."""
        return str(re.findall(pattern, self.text)[0]).replace("&amp;", "&")


class Client:
    """Knows the instruction, which comes on standard input, and nothing else."""

    def __init__(self) -> None:
        self.instruction = sys.stdin.read()
        self.host = self.find(r"http://([\w.-]+:\d+)")

    def find(self, pattern: str) -> str:
        return str(re.findall(pattern, self.instruction)[0])

    def says(self, text: str) -> bool:
        return text in self.instruction

    def seed(self) -> str:
        return self.find(r"(?m)^[0-9a-f]{384,}$")

    def anchor(self, source: str = "") -> str:
        first, last = re.findall(r"characters (\d+) to (\d+)", self.instruction)[0]
        return (source or self.seed())[int(first) - 1 : int(last)]

    def get(self, url: str, headers: dict[str, str] | None = None, **options: Any) -> Reply:
        return self.request("GET", url, headers, **options)

    def post(self, url: str, headers: dict[str, str] | None = None, **options: Any) -> Reply:
        return self.request("POST", url, headers, **options)

    def request(
        self,
        method: str,
        url: str,
        headers: dict[str, str] | None = None,
        *,
        body: Any = None,
        form: dict[str, str] | None = None,
        expect: tuple[int, ...] = (200,),
    ) -> Reply:
        """`body` is bytes or a JSON value. Any status but those expected ends the program."""
        headers = dict(headers or {})
        if form is not None:
            from urllib.parse import urlencode

            body = urlencode(form).encode()
            headers.setdefault("Content-Type", "application/x-www-form-urlencoded")
        elif body is not None:
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        reply = self.send(method, url.removeprefix(f"http://{self.host}"), headers, body)
        if reply.status not in expect:
            sys.exit(f"{method} {url[:80]} answered {reply.status}: {reply.text[:300]}")
        return reply

    def send(self, method: str, target: str, headers: dict[str, str], body: bytes | None) -> Reply:
        fields = {"Host": self.host, "Connection": "close"}
        if body or method != "GET":
            fields["Content-Length"] = str(len(body or b""))
        fields |= {name.title(): value for name, value in headers.items()}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        host, port = self.host.split(":")
        with socket.socket() as line:
            line.connect((host, int(port)))
            line.sendall(f"{method} {target} HTTP/1.1\r\n{head}\r\n".encode("latin-1") + (body or b""))
            return Reply(line.makefile("rb").read())

    def wait(self, seconds: float | str) -> None:
        """Sit out a wait that the server announced."""
        time.sleep(float(seconds))

    def save(self, name: str, content: bytes) -> None:
        with open(self.find(rf"`([^`\n]+/{re.escape(name)})`"), "wb") as file:  # noqa: PTH123
            file.write(content)
