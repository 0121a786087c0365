"""What the guard costs on a page, and that no text makes it slow."""

import base64
import html
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from benchmarks.figure import Bench, Figure
from benchmarks.timing import interleaved
from contractbench import Guard, GuardError

_PAGE = 30_000
_PARAGRAPH = (
    "<p>Order 48213 of 2026-03-14 was packed in Leeds, and should reach you within three working days. "
    'See <a href="https://shop.example/help/delivery?lang=en">our delivery times</a> for more.</p>\n'
)
_HOSTILE = {
    "one endless token": lambda draw: _token(draw, 30),
    "short tokens": lambda draw: f"token={_token(draw, 30)} ",
    "false handles": lambda draw: f"guard_url_{draw.randrange(10**12):012} ",
    "starts of URLs": lambda draw: f"https://a/?sig={_token(draw, 9)}'",
    "backslashes": lambda draw: "\\" * 200 + _token(draw, 12),
    "deadlines": lambda draw: f'"token": "{_token(draw, 30)}", "expires_in": 5, ',
}


def guard(bench: Bench) -> Iterator[Figure]:
    """The guard on pages of 30,000 characters, and on hostile texts of two sizes."""
    draw = random.Random(0)
    prose = _filled(lambda: _PARAGRAPH, _PAGE // 2 - 1000)
    pages = {
        "with one signed URL": prose + _link(draw, 2000) + prose,
        "of ordinary links": _filled(partial(_product, draw), _PAGE),
        "of nothing but signed URLs": _filled(partial(_link, draw, 150), _PAGE),
    }
    for name, page in pages.items():
        [cost] = interleaved(bench.size(101), lambda page=page: _cpu_ms(Guard().shield, page))
        yield Figure(f"Guard.shield on a page {name}", "ms", cost, at_most=5)
    tokens = _filled(lambda: f'{{"id": 1, "token": "{_token(draw, 48)}"}},\n', _PAGE)
    [cost] = interleaved(bench.size(11), lambda: _cpu_ms(Guard().shield, tokens))
    yield Figure("Guard.shield on a page of nothing but tokens", "ms", cost)
    full = Guard()
    handle, *_ = full.shield([_url(draw, 150) for _ in range(bench.size(2000))])
    call = {"command": f"curl -sS {handle} -H 'X-Request-Id: {_token(draw, 18)}' -o report.pdf"}
    [cost] = interleaved(bench.size(101), partial(_cpu_ms, full.restore, call))
    yield Figure("Guard.restore on a command, with 2,000 values known", "ms", cost, at_most=5)
    growths = []
    for name, piece in _HOSTILE.items():
        texts = [_filled(partial(piece, draw), bench.size(size, size // 100)) for size in (300_000, _PAGE)]
        large, small = interleaved(bench.size(3), *(partial(_cpu_ms, _both_ways, text) for text in texts))
        growths.append((large / small, name, large, small))
    _, name, large, small = max(growths)
    yield Figure(f"Guard on ten times the hostile text (worst: {name})", "ms", large, small, at_most=15)


def _both_ways(text: str) -> None:
    one = Guard(max_values=100_000, max_bytes=10**9)
    with suppress(GuardError):
        one.restore(f"{one.shield(text)} ")


def _cpu_ms(action: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    action(*arguments)
    return (time.process_time() - started) * 1000


def _filled(piece: Callable[[], str], size: int) -> str:
    pieces = []
    while size > 0:
        pieces.append(piece())
        size -= len(pieces[-1])
    return "".join(pieces)


def _token(draw: random.Random, size: int) -> str:
    return base64.urlsafe_b64encode(draw.randbytes(size)).decode()


def _url(draw: random.Random, payload: int) -> str:
    return (
        f"https://files.example/report-{draw.randrange(1000)}.pdf?expires=4000000000"
        f"&payload={_token(draw, payload * 3 // 4 // 3 * 3)}&sig={draw.randbytes(32).hex()}"
    )


def _link(draw: random.Random, payload: int) -> str:
    return f'<li><a href="{html.escape(_url(draw, payload))}">Download</a></li>\n'


def _product(draw: random.Random) -> str:
    return (
        f'<li><a href="https://shop.example/item/{draw.randbytes(8).hex()}?ref=list">Blue kettle</a></li>\n'
    )
