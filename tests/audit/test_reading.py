"""Which files are read, passed over or named, and our own results."""

import gzip
import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from contractbench.audit import reading
from contractbench.audit.formats.records import MAX_BYTES
from contractbench.audit.reading import UNKNOWN_FORMAT, read_traces
from contractbench.diagnosis.transcript import Message
from contractbench.errors import UsageError
from contractbench.results.trace import Trace
from tests.support.results import SITE, store
from tests.support.trace_samples import SAMPLES, STEPS, only, read

CHAT = SAMPLES["chat"](STEPS)
NO_TRACES = {
    "README.md": f"# Traces\n\nThey look like this:\n\n{SAMPLES['chat lines'](STEPS)}".encode(),
    "badges.md": b"[![x](y)](z)",
    "empty.txt": b"",
    "logo.png": b"\x89PNG\r\n\x1a\n\0\0\0",
    "package.json": b'{"name": "x", "messages": ["Hello"], "input": "a.js"}',
    "rows.jsonl": b'{"a": 1}\n[2]\n3\n',
    "users.json": b'[{"name": "Ann", "role": "user"}]',
}
BROKEN = {
    "cut.json": CHAT[:99].encode(),
    "cut.txt": CHAT[:99].encode(),
    "cut.json.gz": gzip.compress(CHAT.encode())[:99],
    "cut.eval": b"PK\x03\x04\0\0",
    "cut.zip": b"PK\x03\x04\0\0",
    "deep.json": b"[" * 100_000,
    "empty.har": b"",
    "items.json": b'[\n{"role": "user", "content": "a"},\n{"role": "user", "content": "b"}\n',
    "noise.jsonl": bytes(range(256)),
    "rollout.jsonl.zst": b"\x28\xb5\x2f\xfd\0",
    "wrong.json": b'{"messages": [{"role": 5, "content": "a"}], "tool_calls": 1}\n{"role": "u',
}


def outcomes(*paths):
    return [(Path(each.path).name, each.problem or each.format) for each in read_traces(paths)]


def fill(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)


def test_what_is_plainly_no_trace_is_passed_over_in_a_folder_and_refused_by_name(tmp_path):
    fill(tmp_path, NO_TRACES)
    assert outcomes(tmp_path) == [(name, None) for name in NO_TRACES]
    assert dict(outcomes(tmp_path, tmp_path / "users.json"))["users.json"] == UNKNOWN_FORMAT
    assert outcomes(tmp_path / "logo.png") == [("logo.png", UNKNOWN_FORMAT)]


def test_a_broken_trace_is_never_passed_over(tmp_path):
    fill(tmp_path, BROKEN)
    assert {Path(each.path).name for each in read_traces([tmp_path]) if each.problem} == BROKEN.keys()


def test_a_missing_path_is_refused_before_anything_is_read(tmp_path):
    with pytest.raises(UsageError, match=r"no file or folder at .*absent"):
        read_traces([tmp_path, tmp_path / "absent"])


def test_strays_loops_pipes_and_repeats_do_no_harm(tmp_path):
    fill(tmp_path, {"a.json": CHAT.encode(), "._a.json": b"\0", "a.json~": CHAT.encode()})
    for name, target in {"b.json": "a.json", "up": ".", "self": "self", "lost": "nowhere"}.items():
        (tmp_path / name).symlink_to(target)
    os.mkfifo(tmp_path / "pipe")
    found = outcomes(tmp_path / "a.json", tmp_path, tmp_path)
    assert found == [("a.json", "messages"), ("lost", None), ("pipe", None), ("self", None)]
    assert "Save the trace in a file" in outcomes(tmp_path / "pipe")[0][1]


def test_a_file_past_the_limit_is_refused_unread_and_a_large_film_is_passed_over(tmp_path):
    for name in ("film.mp4", "huge.json"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(MAX_BYTES + 1)
    refusal = "It holds more than 512 MiB, the limit for one file. Split it."
    assert outcomes(tmp_path) == [("film.mp4", None), ("huge.json", refusal)]


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 100_000)
    assert "the limit" in read(tmp_path, gzip.compress(CHAT.encode() + b" " * 100_000)).problem


def test_an_archive_of_other_traces_asks_to_be_unpacked(tmp_path):
    for name, member in {"letter.docx": "word/document.xml", "traces.zip": "a.json"}.items():
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(member, CHAT)
    letter, traces = read_traces([tmp_path])
    assert letter.problem is None and "Unpack it" in traces.problem


def episode(root, external=False, **fields):
    messages = [Message(role="user", content="Go.", at=0), Message(role="assistant", content="Done.", at=2)]
    settings = {"conduct": {"external": external}}
    return store(root, "a/b", "task", 0, 1, trace=Trace(messages=messages, **fields), settings=settings)


def test_an_episode_is_read_from_its_trace_alone_in_a_folder_or_a_bundle(tmp_path):
    folder = episode(results := tmp_path / "results")
    (folder / "output").mkdir()
    fill(folder, {"events.jsonl": b"{broken", "lifetimes.json": b"{broken", "output/a.json": CHAT.encode()})
    fill(folder.parents[1], {"history.jsonl": b'{"cut', "unscored.jsonl": b""})
    bundle = Path(shutil.make_archive(tmp_path / "bundle", "zip", results))
    for path in (results, folder / "agent_trace.json", bundle, bundle / folder.relative_to(results)):
        (trace,) = read_traces([path])
        assert (trace.format, trace.conversations[0].epoch) == ("ContractBench", SITE.epoch)
        assert [each.at for each in only(trace)] == [0, 2]
    (folder / "reward.json").write_text("{broken")
    assert next(read_traces([results])).conversations[0].epoch is None


@pytest.mark.parametrize(
    ("external", "reported", "by_model"),
    [(False, "no", True), (True, "no", False), (True, "yes", True), (True, "in_part", False)],
)
def test_an_outside_agents_calls_are_its_models_only_if_it_reported_them(
    tmp_path, external, reported, by_model
):
    (trace,) = read_traces([episode(tmp_path, external, reported=reported)])
    assert trace.conversations[0].by_model == by_model


def test_a_broken_message_of_ours_keeps_its_place(tmp_path):
    stored = json.loads((episode(tmp_path) / "agent_trace.json").read_text())
    stored["messages"][0]["role"] = 7
    trace = read(tmp_path, stored)
    assert only(trace)[1].content == "Done." and trace.notes == ["Left out (in no known form): message 1."]
