"""Values for the guard's tests, and a clock that they move."""

import base64
import json
import random
from dataclasses import dataclass

import pytest

from contractbench import GuardError

NOW = 1_800_000_000


@dataclass
class Clock:
    now: float = NOW

    def __call__(self):
        return self.now


def token(seed=0, size=48):
    return base64.urlsafe_b64encode(random.Random(seed).randbytes(size)).decode().rstrip("=")


def hexadecimal(seed=0, length=64):
    return random.Random(seed).randbytes(length // 2).hex()


def signed_url(seed=0, path="reports/q3.pdf", expires=4_000_000_000):
    payload = f"{token(seed + 1000)}%2B{token(seed + 2000)}%3D"
    return f"https://files.example/{path}?expires={expires}&payload={payload}&sig={hexadecimal(seed)}"


def jwt(expires, seed=0):
    parts = [{"alg": "HS256", "typ": "JWT"}, {"sub": "ada", "exp": expires}]
    encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts]
    return ".".join([*encoded, token(seed, 32)])


def refusal(guard, arguments, **options):
    with pytest.raises(GuardError) as caught:
        guard.restore(arguments, **options)
    return str(caught.value)
