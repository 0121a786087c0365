import asyncio
import gc
import inspect
import json
import stat
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from contractbench import Guard, UsageError
from tests.support.guarding import Clock, refusal, signed_url, token

URL, TOKEN = signed_url(), token()


def test_the_value_unused_for_longest_is_evicted_and_the_model_is_told():
    guard = Guard(max_values=2)
    first, second = guard.shield([token(1), token(2)])
    guard.restore(first)
    guard.shield(token(3))
    assert guard.restore(first) == token(1)
    assert "evicted" in refusal(guard, second)
    assert guard.restore(token(2)[:-3]) == token(2)[:-3]
    assert guard.shield(token(2)) == second


@pytest.mark.parametrize("limit", [{"max_values": 3}, {"max_bytes": 12_000}])
def test_what_does_not_fit_stays_in_view(limit):
    guard, values = Guard(**limit), [token(seed) for seed in range(10)]
    shielded = guard.shield(values)
    assert shielded[0] != values[0] and shielded[-1] == values[-1]
    assert guard.restore(shielded) == values


def test_memory_stays_under_its_bound_with_the_index_and_the_notes():
    def use(guard, seeds):
        for seed in seeds:
            guard.shield(f"{signed_url(seed)} {token(seed)} id {token(seed + 5000, 12)}")
            guard.restore(token(seed + 9000))

    use(Guard(), range(3))
    tracemalloc.start()
    try:
        use(guard := Guard(max_bytes=60_000), range(120))
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
        del guard
        gc.collect()
        assert 10_000 < held - tracemalloc.get_traced_memory()[0] < 60_000
    finally:
        tracemalloc.stop()


def test_threads_may_share_a_guard():
    guard, interval = Guard(max_values=100), sys.getswitchinterval()

    def use(seed):
        return guard.restore([guard.shield(token(seed % 60)), token(seed + 100)])[0]

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(use, range(300))) == [token(seed % 60) for seed in range(300)]
    finally:
        sys.setswitchinterval(interval)


def test_handles_spellings_deadlines_and_near_misses_outlive_a_restart(tmp_path):
    clock, file = Clock(), tmp_path / "new" / "guard.json"
    guard = Guard(clock=clock, shortest=50)
    page = guard.shield(original := f'<a href="{URL.replace("&", "&amp;")}">')
    handle = guard.shield({"token": TOKEN, "expires_in": 60})["token"]
    for source in (json.loads(json.dumps(guard.save(file))), file, str(file)):
        loaded = Guard.load(source, clock=clock)
        assert loaded.restore([page, handle]) == [original, TOKEN]
        assert loaded.shield([token(1), token(2, 33)]) == [guard.shield(token(1)), token(2, 33)]
        assert "damaged copy" in refusal(loaded, TOKEN[:-4])
    clock.now += 61
    assert "expired" in refusal(loaded, handle)


def test_a_saved_file_is_private_even_over_a_public_one(tmp_path):
    (old := tmp_path / "old.json").touch(0o644)
    for file in (old, tmp_path / "new.json"):
        Guard().save(file)
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "is damaged"),
        (lambda text: text.replace(TOKEN[5:9], "AAAA"), "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: '{"guard_format": 1}', "is damaged"),
        (lambda text: text.replace('"guard_format": 1', '"guard_format": 2'), "newer ContractBench"),
    ],
)
def test_a_damaged_state_gives_a_clear_error(tmp_path, damage, message):
    guard, file = Guard(), tmp_path / "guard.json"
    guard.shield(TOKEN)
    file.write_text(damage(json.dumps(guard.save())))
    with pytest.raises(UsageError, match=message):
        Guard.load(file)


def test_a_missing_file_and_a_wrong_limit_are_named(tmp_path):
    with pytest.raises(UsageError, match=r"Can't read .*nowhere"):
        Guard.load(tmp_path / "nowhere")
    with pytest.raises(UsageError, match="max_bytes"):
        Guard(max_bytes=0)


@pytest.mark.parametrize("awaited", [False, True])
def test_a_decorated_tool_gets_values_gives_handles_and_is_not_run_on_a_refusal(awaited):
    guard, calls = Guard(), []

    def fetch(url: str, *more, command: str = "") -> dict:
        """Get it."""
        calls.append((url, more, command))
        return {"token": TOKEN}

    async def fetch_async(url: str, *more, command: str = "") -> dict:
        return fetch(url, *more, command=command)

    tool, handle = guard.tool(fetch_async if awaited else fetch), guard.shield(URL)
    finish = asyncio.run if awaited else lambda result: result
    assert inspect.signature(tool) == inspect.signature(fetch)
    assert finish(tool(handle, handle, command=f"get {handle}")) == {"token": guard.shield(TOKEN)}
    assert "unknown handle" in finish(tool(handle[:-1]))
    assert calls == [(URL, (URL,), f"get '{URL}'")]


def test_a_frameworks_context_reaches_a_tool_untouched():
    @dataclass
    class RunContext:
        history: list

    guard = Guard()
    context = RunContext([Guard().shield(URL)])
    assert guard.tool(lambda given, url: given is context and url == URL)(context, guard.shield(URL)) is True


def test_using_it_loads_no_provider_sdk_numpy_or_plotting_library():
    program = f"import sys, contractbench; g = contractbench.Guard(); g.restore(g.shield({URL!r}))\n"
    program += "print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    modules = set(loaded.stdout.split())
    assert "contractbench.guard.guard" in modules
    heavy = {"openai", "anthropic", "google.genai", "pydantic_ai", "httpx", "numpy", "scipy", "matplotlib"}
    assert modules & heavy == set()
