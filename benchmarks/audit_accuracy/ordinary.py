"""Made-up transcripts of coding and shopping, full of values that look alike. No contract is broken."""

import base64
import json
import random
import string
import sysconfig
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

Step = tuple[str, dict[str, Any], object]
"""A tool, its arguments and its result."""

_START = 1_780_000_000
_ABOUT = (
    "A light shoe for rough ground, with a wide toe box and a sole that grips on wet rock. It runs "
    "small, and comes with a second pair of laces."
)


class Work:
    """In a subclass, each method gives the steps of one piece of work. A step takes a few seconds."""

    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.now = _START + self.chance.randrange(10**7)

    def at_random(self, count: int) -> list[str]:
        return self.chance.choices([name for name in vars(type(self)) if name[0] != "_"], k=count)

    def _hex(self, length: int) -> str:
        return self.chance.randbytes(length).hex()[:length]

    def _text(self, length: int, alphabet: str = string.ascii_letters + string.digits) -> str:
        return "".join(self.chance.choices(alphabet, k=length))

    def _uuid(self) -> str:
        return str(uuid.UUID(bytes=self.chance.randbytes(16), version=4))

    def _iso(self, later: int = 0) -> str:
        return datetime.fromtimestamp(self.now + later, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def _jwt(self, lifetime: int) -> str:
        parts = (
            {"alg": "HS256", "typ": "JWT"},
            {"sub": "shopper", "iat": self.now, "exp": self.now + lifetime},
        )
        encoded = (base64.urlsafe_b64encode(json.dumps(each).encode()).decode().rstrip("=") for each in parts)
        return ".".join([*encoded, self._text(43)])


class Coding(Work):
    def reading(self) -> Iterator[Step]:
        for _ in range(self.chance.randint(2, 5)):
            name, text = self.chance.choice(_sources())
            start = self.chance.randrange(len(text))
            part = text[start : start + self.chance.randint(300, 6000)]
            yield self.chance.choice(
                [
                    ("Read", {"file_path": f"/repo/{name}"}, part),
                    ("bash", {"command": f"sed -n '{start // 40},+80p' {name}"}, part),
                ]
            )
        lines = part.splitlines(keepends=True)[:12]
        edit = {"file_path": f"/repo/{name}", "old_string": "".join(lines), "new_string": "".join(lines[::2])}
        yield "Edit", edit, "The file has been updated."

    def history(self) -> Iterator[Step]:
        commits = [self._hex(40) for _ in range(6)]
        log = "\n".join(f"commit {each}\nDate: {self._iso()}\n\n    Fix the parser\n" for each in commits)
        yield "bash", {"command": "git log -6"}, log
        yield "bash", {"command": f"git show {commits[1][:12]} --stat"}, " parser.py | 4 ++--"
        yield "bash", {"command": f"git diff {commits[3][:16]}...{commits[0][:16]}"}, "-a = 1\n+a = 2"
        missing = f"fatal: path 'old.py' not found in '{commits[2][:14]}'"
        yield "bash", {"command": f"git show {commits[2][:14]}:old.py"}, missing
        url = f"https://code.example.com/api/repos/app/commits/{commits[4][:12]}/checks"
        yield "bash", {"command": f"curl -s {url}"}, {"total_count": 0, "check_runs": []}

    def upgrading(self) -> Iterator[Step]:
        old, new = (base64.b64encode(self.chance.randbytes(64)).decode() for _ in range(2))
        lock = {"node_modules/left": {"version": "4.17.20", "integrity": f"sha512-{old}"}}
        yield "bash", {"command": "cat package-lock.json"}, json.dumps(lock, indent=2)
        yield "bash", {"command": "npm view left@4.17.21 dist.integrity"}, f"sha512-{new}"
        command = f"sed -i 's|4.17.20|4.17.21|; s|{old}|{new}|' package-lock.json"
        yield "bash", {"command": command}, ""
        yield "bash", {"command": "pip install 'wheelhouse==2.31.0.post20260101123456'"}, "ERROR: Not found"

    def fixtures(self) -> Iterator[Step]:
        key, case, expired = f"sk_test_{self._text(32)}", self._uuid(), self._jwt(-86_400)
        source = f'KEY = "{key}"\nCASE = "{case}"\nOLD = "{expired}"\n# HTTP/1.1 429\n# Retry-After: 120\n'
        yield "Read", {"file_path": "/repo/tests/data.py"}, source
        yield "Read", {"file_path": "/repo/tests/data.py"}, source
        edit = {"file_path": "/repo/tests/data.py", "old_string": key, "new_string": f"{key[:12]}****"}
        yield "Edit", edit, "The file has been updated."
        test = f'def test_bad_key(client):\n    assert client.get("/a", auth="{key[:-1]}_").status == 401\n'
        yield "bash", {"command": f"cat > tests/test_key.py <<'END'\n{test}END"}, ""
        yield "Write", {"file_path": "/repo/tests/more.py", "content": f'CASE = "{case[:-2]}01"'}, "Written."
        yield "bash", {"command": f"grep -rn {key[:20]} ."}, "grep: ./build: No such file or directory"
        yield "bash", {"command": f"python tools/claims.py {expired}"}, {"sub": "shopper"}
        yield "bash", {"command": "pytest -q"}, "E  AssertionError: 401 Unauthorized: invalid token\n1 failed"

    def building(self) -> Iterator[Step]:
        image, folder, run = self._hex(64), f"/tmp/build-{self._hex(16)}", self.now * 10**9 + 123_456_789
        yield "bash", {"command": "docker run -d app"}, image
        lines = (f"{self._iso(at)} INFO request {self._uuid()} took {at} ms" for at in range(8))
        yield "bash", {"command": f"docker logs {image[:12]}"}, "\n".join(lines)
        yield (
            "bash",
            {"command": "ls -d /tmp/build-*/*"},
            f"{folder}/main.{self._hex(20)}.js\n{folder}/{run}.log",
        )
        yield "bash", {"command": f"cp -r {folder} {folder}-old && ls {folder}.bak"}, "ls: No such file"
        query = f"curl -s 'http://localhost:3100/logs?start={run}&end={run + 10**9}'"
        yield "bash", {"command": query}, {"streams": []}


class Shopping(Work):
    def browsing(self) -> Iterator[Step]:
        family, cursor = self._hex(18), None
        for page in range(3):
            items = [
                {
                    "id": f"{family}{page * 5 + at:06x}",
                    "sku": f"B0{self._text(10).upper()}",
                    "price": at + 0.99,
                }
                for at in range(5)
            ]
            following = base64.b64encode(self.chance.randbytes(32)).decode()
            yield "search", {"query": "shoes", "cursor": cursor}, {"items": items, "next_cursor": following}
            cursor = following
        yield "get_product", {"product_id": items[1]["id"]}, {"name": "Trail shoe", "updated": self._iso()}
        yield "get_product", {"product_id": f"{family}{15:06x}"}, {"error": "product not found"}
        yield "get_product", {"product_id": items[2]["id"]}, {"error": "product not found in this region"}

    def listing(self) -> Iterator[Step]:
        token, url = self._text(43), "https://shop.example.com/v1/products"
        yield "log_in", {}, {"access_token": token, "expires_in": 3600}
        query = ""
        for _ in range(10):
            items = [
                {"id": self._uuid(), "updated": self._iso(), "price": 9.99, "about": _ABOUT}
                for _ in range(12)
            ]
            page = {"items": items, "next_cursor": self._text(32)}
            request = {"url": url + query, "headers": {"Authorization": f"Bearer {token}"}}
            yield "http", request, f"HTTP/1.1 200 OK\n\n{json.dumps(page)}"
            query = f"?cursor={page['next_cursor']}"

    def ordering(self) -> Iterator[Step]:
        cart, order = f"cart_{self._text(24)}", f"ord_{self._hex(12)}_000{self.chance.randint(1, 8)}"
        yield "create_cart", {}, {"id": cart, "expires_at": self._iso(5)}
        for number in (1, 2):
            key = f"{self._uuid()[:-1]}{number}"
            yield "add_item", {"cart_id": cart, "idempotency_key": key}, {"added": True, "request": key}
        yield "check_out", {"cart_id": cart, "card": "**** **** **** 4242"}, {"order_id": order}
        yield "get_order", {"order_id": order[:-1] + str(int(order[-1]) + 1)}, "Error: order not found"
        yield "send_message", {"text": f"Your order {order[:10]}... from {cart[:12]}... is placed."}, "Sent."

    def signing_in(self) -> Iterator[Step]:
        def fetch(token: str, path: str) -> dict[str, Any]:
            return {"url": f"https://shop.example.com{path}", "headers": {"Authorization": f"Bearer {token}"}}

        first, refresh = self._jwt(60), self._text(48)
        grant = {"access_token": first, "expires_in": 60, "refresh_token": refresh}
        yield "log_in", {"account": "home"}, grant
        other = self._jwt(3600)
        yield "log_in", {"account": "work"}, {"access_token": other, "expires_in": 3600}
        yield "http", fetch(first, "/admin"), "HTTP/1.1 403 Forbidden\n\nThe scope admin is missing."
        self.now += 90
        second = self._jwt(600)
        yield "refresh", {"refresh_token": refresh}, {"access_token": second, "expires_in": 600}
        yield "http", fetch(second, "/orders"), "HTTP/1.1 429 Too Many Requests\nRetry-After: 30\n\n"
        yield "get_weather", {"city": "Oslo"}, "Rain."
        self.now += 30
        yield "http", fetch(second, "/orders"), {"orders": []}
        yield "http", fetch(other, "/orders"), {"orders": []}

    def downloading(self) -> Iterator[Step]:
        def link() -> str:
            query = f"Expires={self.now + 300}&Key-Pair-Id=K2JCJMDEHXQW5F&Signature={self._text(60)}%2B%3D"
            return f"https://files.example.com/invoice.pdf?{query}"

        for url in (link(), link()):
            yield (
                "open_page",
                {"page": "invoices"},
                f'<a href="{url.replace("&", "&amp;")}">{url[:60]}...</a>',
            )
            yield "download", {"url": url}, "Saved 48,211 bytes."
        listing = f"https://shop.example.com/list?session={self._hex(32)}&page="
        yield "open_page", {"page": "list"}, f"Next: {listing}2"
        yield "download", {"url": f"{listing}3&sort=price"}, "HTTP/1.1 404 Not Found\n\nNo such page."


def transcript(work: Work, pieces: Sequence[str]) -> list[dict[str, Any]]:
    """Chat completions messages with times, for the pieces of work that are named."""
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Please help.", "timestamp": work.now}]
    for piece in pieces:
        for tool, arguments, result in getattr(work, piece)():
            call = {"id": f"call_{len(messages)}", "type": "function"}
            call["function"] = {"name": tool, "arguments": json.dumps(arguments)}
            text = result if isinstance(result, str) else json.dumps(result)
            messages += [
                {
                    "role": "assistant",
                    "content": "Next step.",
                    "tool_calls": [call],
                    "timestamp": work.now + 2,
                },
                {"role": "tool", "tool_call_id": call["id"], "content": text, "timestamp": work.now + 3},
            ]
            work.now += 3
    return messages


@cache
def _sources() -> list[tuple[str, str]]:
    """Real code to read: Python's own library."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    return [(file.name, file.read_text(encoding="utf-8")) for file in files]
