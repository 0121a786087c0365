"""JSON whose numbers keep their spelling, since a float can't hold every number that a server may send."""

import json
from typing import Any


class _Number(float):
    spelling: str

    def __new__(cls, spelling: str) -> "_Number":
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number


def loads(line: bytes) -> Any:
    return json.loads(
        line.decode("utf-8-sig", "replace"), parse_float=_Number, parse_int=_integer, strict=False
    )


def dumps(value: Any) -> str:
    if not isinstance(value, dict | list):
        return value.spelling if isinstance(value, _Number) else json.dumps(value)
    if isinstance(value, list):
        return f"[{','.join(map(dumps, value))}]"
    members = zip(map(json.dumps, value), map(dumps, value.values()), strict=True)
    return f"{{{','.join(map(':'.join, members))}}}"


def _integer(spelling: str) -> int | float:
    # Python drops the sign of -0, and refuses to read or write an integer of thousands of digits.
    return _Number(spelling) if spelling == "-0" or len(spelling) > 600 else int(spelling)
