"""What holds for every format, on one conversation."""

import codecs
import gzip
import json
import random
from pathlib import Path

import pytest

from contractbench.audit.auditing import run_audit
from tests.support.trace_samples import MISCOPIED, SAMPLES, START, STEPS, TOKEN, only, read

every_format = pytest.mark.parametrize("form", SAMPLES)
LINES = [form for form, write in SAMPLES.items() if write(STEPS).endswith("\n")]
ODD = [None, True, 0, -1, 1.5, 10**400, 1e999, "", "\ud800", TOKEN, [], [[]], [None], {}, {"type": TOKEN}]


def audited(trace):
    return run_audit([Path(trace.path)]).files[0]


@every_format
def test_calls_results_and_times_are_read(tmp_path, form):
    trace = read(tmp_path, SAMPLES[form](STEPS))
    messages, calls = only(trace), trace.conversations[0].transcript.calls()
    assert (trace.notes, trace.conversations[0].epoch) == ([], 0)
    assert [call.arguments["url"] for call in calls] == [step.url for step in STEPS]
    assert [messages[call.reply].at - START for call in calls] == [1, 4]
    times = [messages[call.answer].at for call in calls]
    assert times == ([None, None] if form == "atif" else [START + 2.5, START + 5])
    starts = ["", "Error: "]
    if form == "har":
        starts = [f"HTTP/1.1 {status}\nServer: any\n\n" for status in ("200 OK", "403 Forbidden")]
    assert [call.result for call in calls] == [starts[0] + STEPS[0].result, starts[1] + STEPS[1].result]
    assert not any(message.model_input or message.inserted for message in messages)


@every_format
def test_the_miscopy_is_found(tmp_path, form):
    (breach,) = audited(read(tmp_path, SAMPLES[form](STEPS))).breaches
    assert (breach.expected, breach.received) == (TOKEN, MISCOPIED)
    assert breach.blame == ("unknown" if form in ("har", "otel tools") else "model")


@every_format
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, form):
    plain = read(tmp_path, text := SAMPLES[form](STEPS))
    saved = [codecs.BOM_UTF8 + text.encode(), text.encode("utf-16"), gzip.compress(text.encode())]
    for content in [*saved, text.replace("\n", "\r\n"), text.rstrip(), text + "\n\n"]:
        assert read(tmp_path, content) == plain


@pytest.mark.parametrize("form", LINES)
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"role": "us', "not JSON"),
        ('{"a":' * 10_000, "not JSON"),
        ("9" * 5000, "not JSON"),
        ("7", "in no known form"),
    ],
    ids=["cut", "deep", "long number", "no object"],
)
@pytest.mark.parametrize("position", [0, 2])
def test_a_bad_line_costs_nothing_else(tmp_path, form, line, reason, position):
    lines = (text := SAMPLES[form](STEPS)).splitlines()
    lines.insert(position, line)
    trace = read(tmp_path, "\n".join(lines))
    assert trace.notes == [f"Left out ({reason}): line {position + 1}."]
    assert only(trace) == only(read(tmp_path, text))


@pytest.mark.parametrize("form", LINES)
def test_a_cut_last_line_costs_nothing_else(tmp_path, form):
    text = SAMPLES[form](STEPS)
    trace = read(tmp_path, text.encode() + '{"text": "é'.encode()[:-1])
    assert trace.notes == [f"Left out (cut short): line {len(text.splitlines()) + 1}."]
    assert only(trace) == only(read(tmp_path, text))


@pytest.mark.parametrize("form", sorted(SAMPLES.keys() - LINES))
def test_a_cut_document_is_named(tmp_path, form):
    text = SAMPLES[form](STEPS)
    for end in range(40, len(text), 97):
        assert "cut short or broken at line" in read(tmp_path, text[:end]).problem


@every_format
def test_a_lone_surrogate_costs_nothing(tmp_path, form):
    steps = [STEPS[0]._replace(url="/a\ud800", result=STEPS[0].result + "\udc00"), STEPS[1]]
    trace = read(tmp_path, SAMPLES[form](steps))
    assert not trace.notes and len(audited(trace).breaches) == 1


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])


def spoiled(text, chance):
    """With a few of its values taken out, or replaced by odd ones."""
    values = list(map(json.loads, text.splitlines() if text.endswith("\n") else [text]))
    for _ in range(chance.randint(1, 3)):
        holder, key = chance.choice(list(_slots(values)) or [([0], 0)])
        holder[key] = json.loads(json.dumps(chance.choice(ODD)))
        if chance.random() < 0.2:
            del holder[key]
    return "\n".join(map(json.dumps, values))


@every_format
def test_no_wrong_value_gives_a_traceback_or_is_quoted(tmp_path, form):
    chance, text = random.Random(form), SAMPLES[form](STEPS)
    for _ in range(60):
        trace = read(tmp_path, spoiled(text, chance))
        said = [trace.problem, trace.notes, [(each.name, each.places) for each in trace.conversations]]
        assert (trace.format or trace.problem) and TOKEN[:12] not in str(said)
        assert all(len(each.places) == len(each.transcript.messages) for each in trace.conversations)
        audited(trace)
