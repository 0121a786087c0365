"""A client as a generator of requests, so that a test can stop it at any one and send that altered."""

import hashlib
import hmac
import json
import re
from dataclasses import dataclass, field
from urllib.parse import urlencode

from tests.support.direct import Direct

MISSING, WRONG, HASH = "MISSING_CONSTRAINT", "WRONG_VALUE", "WRONG_HASH"
MUTATED, TRUNCATED = "MUTATED_TOKEN", "TRUNCATED"
EXPIRED, CONFLICT = "EXPIRED_BEFORE_USE", "VERSION_CONFLICT"


def sha(*parts):
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def mac(key, message):
    return hmac.new(key.encode() if isinstance(key, str) else key, message, "sha256").hexdigest()


def typo(value):
    return value[:-3] + ("y" if value[-3] == "x" else "x") + value[-2:]


def cut(value):
    return value[:-4]


def shaped(reply, **patterns):
    """Whether each named field of the reply matches its pattern."""
    return all(re.fullmatch(pattern, reply[name]) for name, pattern in patterns.items())


@dataclass
class Call:
    """A header's value may be a function of the body, as a signature is."""

    step: str
    method: str
    path: str
    headers: dict = field(default_factory=dict)
    query: dict = field(default_factory=dict)
    fields: dict | None = None
    body: bytes = b""
    form: bool = False


class Flow:
    def __init__(self, task, client, seed=1, **dials):
        self.api = Direct(task, seed, **dials)
        self.instruction = self.api.instruction
        self.seed = self.find(r"(?m)^[0-9a-f]{768}$")
        self.replies = {}
        self._client = client
        self.restart()

    def restart(self):
        self._calls = self._client(self)
        self.call = next(self._calls)
        return self

    def find(self, pattern):
        return re.findall(pattern, self.instruction)[0]

    def send(self, changes=None, call=None):
        """Send the pending request without moving on. A change is a value, None or a function of the old."""
        call = call or self.call
        whole = {"path": call.path, "body": None, "form": call.form, "wait": 0}
        headers, query, fields = dict(call.headers), dict(call.query), dict(call.fields or {})
        for name, change in (changes or {}).items():
            place = next((each for each in (whole, query, fields) if name in each), headers)
            place[name] = change(place[name]) if callable(change) else change
        query, fields = ({k: v for k, v in each.items() if v is not None} for each in (query, fields))
        if whole["form"]:
            headers.setdefault("Content-Type", "application/x-www-form-urlencoded")
        encoded = (urlencode if whole["form"] else json.dumps)(fields).encode()
        body = whole["body"] or (call.body if call.fields is None else encoded)
        headers = {name: value(body) if callable(value) else value for name, value in headers.items()}
        self.api.wait(whole["wait"])
        target = whole["path"] + (f"?{urlencode(query)}" if query else "")
        return self.api.request(call.method, target, headers, body=body)

    def step(self, changes=None):
        """Send the pending request, which must break no rule, and move on."""
        self.last = self.replies[self.call.step] = self.send(changes)
        assert self.last.status in (200, 428) and not self.last.violation, self.last.text
        try:
            self.call = self._calls.send(self.last)
        except StopIteration:
            self.call = None
        return self.last

    def until(self, step=None):
        """Play up to the named request, or to the end."""
        while self.call and self.call.step != step:
            self.step()
        assert self.call or step is None, f"There is no step {step}."
        return self

    def reward(self, content=None):
        """The reward with this content, by default the last reply, in the output file."""
        content = self.last.body if content is None else content
        name = self.find(r"`/root/output/(\S+)`")
        return self.api.finish(
            {name: content if isinstance(content, bytes) else json.dumps(content).encode()}
        ).reward

    def refuses(self, step, changes, status, label, error=None):
        """Assert one row of a rules table, and that the client can go on unless it was late."""
        refused = self.until(step).send(changes)
        assert refused.outcome == (status, label)
        assert isinstance(refused["detail"], str)
        assert refused["error"] == error if error else refused["error"]
        if "wait" not in changes:
            self.until()
