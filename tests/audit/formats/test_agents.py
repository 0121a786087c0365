"""What is particular to ATIF, Codex CLI, Claude Code and Inspect."""

import io
import json
import zipfile

from contractbench.audit.formats import inspect_logs
from tests.support import trace_samples as samples
from tests.support.trace_samples import START, STEPS, TOKEN, lines, only, read, roles


def test_atifs_subagents_are_conversations_of_their_own(tmp_path):
    trace = read(tmp_path, samples.atif(STEPS[:1]) | {"subagent_trajectories": [samples.atif(STEPS[1:])]})
    assert [(each.name, each.places[-1]) for each in trace.conversations] == [
        ("", "step 2"),
        ("subagent 1", "subagent 1, step 2"),
    ]


def test_atifs_compaction_copied_steps_and_results_with_no_id(tmp_path):
    first, second = (trajectory := samples.atif(STEPS))["steps"][1:]
    first["is_copied_context"] = True
    del second["observation"]["results"][0]["source_call_id"]
    boundary = {"context_management": {"type": "compaction", "boundary": "replace"}}
    trajectory["steps"].insert(2, {"source": "system", "message": "A summary.", "extra": boundary})
    trace = read(tmp_path, trajectory)
    (call,) = trace.conversations[0].transcript.calls()
    assert (call.result, only(trace)[call.reply].model_input) == ("Error: Bad token.", [(3, 4)])


def test_after_codexs_compaction_the_model_has_its_instructions_and_the_summary(tmp_path):
    rollout = samples.codex(STEPS)
    rollout[0]["payload"]["base_instructions"] = {"text": "Be exact."}
    rollout[4:4] = [{"type": "compacted", "payload": {"message": "A summary."}}, {"type": "novel"}]
    trace = read(tmp_path, lines(rollout))
    seen = trace.conversations[0].transcript.shown_before(5)
    assert [only(trace)[index].content for index in seen] == ["Be exact.", "A summary."]
    assert trace.notes == ["Left out (in no known form): line 6."]


def test_claude_codes_reply_over_several_lines_is_one_and_repeated_lines_count_once(tmp_path):
    prompt, first, result, second, last = samples.claude_code(STEPS)
    text = prompt | {
        "type": "assistant",
        "uuid": "t",
        "message": {"content": [{"type": "text", "text": "So."}]},
    }
    for line in (text, first, second):
        line["message"]["id"] = "msg_1"
    trace = read(
        tmp_path, lines([{"type": "summary"}, prompt, text, first, result, second, last, first, last])
    )
    reply = only(trace)[1]
    assert (roles(only(trace)), trace.notes) == ("user assistant tool tool", [])
    assert (reply.content, len(reply.tool_calls), reply.at) == ("So.", 2, START + 1)
    assert trace.conversations[0].places[1] == "line 4"


def test_claude_codes_sidechains_are_conversations_of_their_own(tmp_path):
    def sidechain(name, **fields):
        return [
            line | {"uuid": name + line["uuid"], "parentUuid": name + line["parentUuid"], **fields}
            for line in samples.claude_code(STEPS)
        ]

    agents = [sidechain(""), sidechain("a", isSidechain=True), sidechain("b", isSidechain=True)]
    agents += [sidechain("c", isSidechain=True, agentId=TOKEN), sidechain("d", parent_tool_use_id="x")]
    trace = read(tmp_path, lines(line for turn in zip(*agents, strict=True) for line in turn))
    assert [each.name for each in trace.conversations] == [
        "",
        *(f"sidechain from line {n}" for n in range(2, 6)),
    ]
    assert {len(each.places) for each in trace.conversations} == {5}


def test_after_claude_codes_compaction_the_model_has_only_what_follows(tmp_path):
    transcript = samples.claude_code(STEPS)
    summary = {"type": "user", "isCompactSummary": True, "message": {"content": "A summary."}}
    transcript[3:3] = [{"type": "system", "subtype": "compact_boundary"}, summary]
    assert only(read(tmp_path, lines(transcript)))[4].model_input == [(3, 4)]


def zipped(log, *more):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", json.dumps(log | {"samples": None}))
        for number, sample in enumerate([*map(json.dumps, log["samples"]), *more]):
            archive.writestr(f"samples/{number}_epoch_1.json", sample)
    return content.getvalue()


def test_each_of_inspects_samples_is_a_conversation_and_a_broken_one_costs_nothing_else(tmp_path):
    log = samples.inspect_log(STEPS)
    log["samples"] += [log["samples"][0] | fields for fields in ({"id": "refund", "epoch": 2}, {"id": TOKEN})]
    trace = read(tmp_path, zipped(log, '{"id": '))
    names = ["sample 1, epoch 1", "sample refund, epoch 2", "sample number 3, epoch 1"]
    assert [each.name for each in trace.conversations] == names
    assert trace.notes == ["Left out (in no known form): sample 4."]
    assert trace.conversations == read(tmp_path, log).conversations


def test_an_inspect_log_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(inspect_logs, "MAX_BYTES", 100_000)
    assert "the limit" in read(tmp_path, zipped(samples.inspect_log(STEPS), " " * 100_001)).problem


def test_an_inspect_sample_with_no_events_is_read_from_its_messages(tmp_path):
    (sample,) = (log := samples.inspect_log(STEPS))["samples"]
    sample |= {"events": [], "messages": sample["events_data"]["messages"]}
    assert only(read(tmp_path, log))[-1].content == "Error: Bad token."


def test_inspects_times_are_left_out_for_our_own_tasks_which_run_on_a_virtual_clock(tmp_path):
    trace = read(tmp_path, samples.inspect_log(STEPS) | {"eval": {"task": "contractbench/core"}})
    assert {each.at for each in only(trace)} == {None} and "clock of their own" in trace.notes[0]
