"""Real commands in a real sandbox, each going wrong at a different point."""

import html
import re
from contextlib import contextmanager

import pytest

from contractbench import open_episode
from contractbench.diagnosis import attribute_all, carriage
from contractbench.diagnosis.labels import Blame, Cause, Label
from contractbench.diagnosis.transcript import Transcript
from contractbench.episode.configuration import ToolFaults
from contractbench.sandbox.interface import Limits
from tests.support.faulty_agent import assistant, mistyped, result

LINK = """grep -o 'href="[^"]*' | cut -c7- | sed 's/&amp;/\\&/g'"""


class Download:
    def __init__(self, episode):
        self.episode, self.history = episode, [{"role": "user", "content": episode.instruction}]
        self.base = re.search(r"http://[\w.]+:\d+", episode.instruction)[0]
        self.page = f"curl -s {self.base}/task"

    def bash(self, command):
        call = assistant(len(self.history), "bash", {"command": command})
        self.episode.report(model_input=self.history, messages=call)
        shown = self.episode.bash(command)
        self.history += [call, result(len(self.history), shown)]
        return shown

    def read_link(self):
        """All that the page shows of the URL on the line where it starts."""
        return html.unescape(re.search(r'href="([^"\n]*)', self.bash(self.page))[1])

    def violation(self):
        """As it is for our own model loop. An outside agent gets the same blame, but only by reporting."""
        events, instruction = self.episode.events, self.episode.instruction
        broken = [event.violation for event in events if getattr(event, "violation", None)]
        ours, unreported = (
            attribute_all(broken, events, instruction, each)[0] for each in (None, Transcript())
        )
        assert self.episode.finish().violations[0].blame is ours.blame
        assert unreported.blame is (Blame.UNKNOWN if ours.blame is Blame.MODEL else ours.blame)
        return ours


@contextmanager
def download(dials=None, **options):
    dials = {"hardening": False} | (dials or {})
    with open_episode("presigned-url-download", seed=1, dials=dials, **options) as episode:
        yield Download(episode)


def test_a_slip_in_copying_is_the_models():
    with download() as task:
        task.bash(f"curl -s '{mistyped(task.read_link())}'")
        violation = task.violation()
    assert (violation.cause, violation.blame) == (Cause.CHARS_CHANGED, Blame.MODEL)
    assert "saw it whole in the output of call 1 and wrote it differently in call 2" in violation.explanation


def test_entities_copied_from_the_page_are_the_models():
    with download() as task:
        task.bash(f"curl -s '{html.escape(task.read_link())}'")
        violation = task.violation()
    assert (violation.cause, violation.blame) == (Cause.HTML_ENTITY, Blame.MODEL)


def test_a_copy_cut_short_and_kept_in_a_file_is_the_models():
    with download() as task:
        task.bash(f"echo '{task.read_link()[:300]}' > ~/url")
        task.bash('curl -s "$(cat ~/url)"')
        violation = task.violation()
    assert (violation.label, violation.blame) == (Label.TRUNCATED, Blame.MODEL)


def test_a_slip_in_a_value_read_in_pieces_is_the_models():
    with download() as task:
        start = task.bash(f"{task.page} | {LINK} > ~/url; head -c 400 ~/url")
        url = start + task.bash("tail -c +401 ~/url").strip()
        task.bash(f"curl -s '{mistyped(url, 600)}'")
        violation = task.violation()
    assert violation.blame is Blame.MODEL
    assert "in pieces" in violation.explanation


def test_a_slip_in_a_url_from_the_instruction_is_the_models():
    with download({"url_source": "instruction"}) as task:
        task.bash(f"""curl -s '{mistyped(re.search(r"http://.*sig=.*", task.episode.instruction)[0])}'""")
        violation = task.violation()
    assert violation.blame is Blame.MODEL
    assert "saw it whole in the instruction" in violation.explanation


@pytest.mark.parametrize(
    ("middle", "blame"),
    [
        (lambda url: mistyped(url, 450)[300:600], Blame.MODEL),
        (lambda url: url[280:600], Blame.MODEL),
        (lambda url: url[300:600] + "'$HOME'", Blame.SHELL),
    ],
)
def test_a_value_written_over_several_calls_is_followed(middle, blame):
    with download() as task:
        url = task.read_link()
        for piece in (url[:300], middle(url), url[600:]):
            task.bash(f"printf %s '{piece}' >> ~/url")
        task.bash('curl -s "$(cat ~/url)"')
        assert task.violation().blame is blame


def test_an_unquoted_ampersand_is_the_shells():
    with download() as task:
        task.bash(f"curl -s {task.read_link()}; wait")
        violation = task.violation()
    assert (violation.label, violation.blame) == (Label.TRUNCATED, Blame.SHELL)
    assert "just before `&`" in violation.explanation


def test_a_line_continuation_inside_quotes_is_the_shells():
    with download() as task:
        url = task.read_link()
        task.bash(f"url='{url[:400]}\\\n{url[400:]}'; curl -s \"$(echo \"$url\" | tr -d '\\n')\"")
        assert task.violation().blame is Blame.SHELL


def test_a_value_that_the_agent_never_wrote_is_the_pipelines():
    with download() as task:
        task.bash(f"""curl -s "$({task.page} | {LINK} | sed 's/%2F/\\//g')" """)
        violation = task.violation()
    assert (violation.cause, violation.blame) == (Cause.PERCENT_DECODED, Blame.PIPELINE)


def test_a_faithful_copy_of_what_its_own_command_cut_is_the_pipelines():
    with download() as task:
        task.bash(f"""curl -s '{task.bash(f"{task.page} | {LINK} | head -c 300")}'""")
        assert task.violation().blame is Blame.PIPELINE


@pytest.mark.parametrize(("copy", "blame"), [(str, Blame.OUTPUT_LIMIT), (mistyped, Blame.MODEL)])
def test_the_output_limit_is_blamed_only_for_what_it_hid(copy, blame):
    with download(limits=Limits(output_chars=700)) as task:
        task.bash(f"curl -s '{copy(task.read_link())}'")
        assert task.violation().blame is blame


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (ToolFaults(cut_output=700), Cause.CUT),
        (ToolFaults(wrap_lines=300), Cause.CUT),
        (ToolFaults(reencode_urls=True), Cause.PERCENT_DECODED),
    ],
)
def test_a_fault_in_the_tool_layer_is_not_the_models(faults, cause):
    with download(tool_faults=faults) as task:
        task.bash(f"curl -s '{task.read_link()}'")
        violation = task.violation()
    assert (violation.cause, violation.blame) == (cause, Blame.TOOL_LAYER)


def test_a_command_cut_by_the_tool_layer_is_not_the_models():
    with download(tool_faults=ToolFaults(cut_input=500)) as task:
        task.bash("curl -s " + task.read_link().replace("&", "\\&"))
        violation = task.violation()
    assert (violation.label, violation.blame) == (Label.TRUNCATED, Blame.TOOL_LAYER)


@pytest.mark.parametrize("faults", [ToolFaults(wrap_lines=300), ToolFaults(reencode_urls=True)])
def test_a_faulty_tool_layer_does_not_excuse_a_slip(faults):
    with download(tool_faults=faults) as task:
        task.bash(f"curl -s '{mistyped(task.read_link(), 70)}'")
        assert task.violation().blame is Blame.MODEL


@pytest.mark.parametrize(
    ("header", "cause", "blame"),
    [
        ("'X-Seed-Anchor: {late}'", Cause.OFF_BY_ONE, Blame.MODEL),
        ('"X-Seed-Anchor: $(echo {seed} | cut -c24-47)"', Cause.OFF_BY_ONE, Blame.PIPELINE),
        ("'X-Seed-Anchor: $ANCHOR'", Cause.UNRELATED, Blame.SHELL),
        ("'X-Seed-Anchor: 0123456789abcdef01234567'", Cause.UNRELATED, Blame.MODEL),
    ],
)
def test_a_wrong_anchor_is_blamed_on_whoever_counted(header, cause, blame):
    with download({"hardening": True}) as task:
        seed = re.search("[0-9a-f]{384}", task.episode.instruction)[0]
        header = header.format(seed=seed, late=seed[25:49])
        task.bash(f"curl -s {task.base}/api/precheck; curl -s -H {header} {task.base}/api/resource/file_0")
        violation = task.violation()
    assert (violation.cause, violation.blame) == (cause, blame)


def test_lateness_says_where_the_time_went():
    with download() as task:
        command = f"sleep 130; curl -s '{task.read_link()}'".ljust(1000)
        task.bash(command)
        violation = task.violation()
    assert (violation.label, violation.blame) == (Label.EXPIRED_BEFORE_USE, None)
    assert (
        "130 s waiting in commands, 7 s charged for 1 tool call and 0.05 s in requests"
        in violation.explanation
    )


@pytest.mark.parametrize(
    ("commands", "carried"),
    [
        (lambda task: f"curl -s '{task.read_link()}'", {"signed_url": "typed"}),
        (lambda task: f"curl -s '{mistyped(task.read_link())}'", {"signed_url": "typed"}),
        (lambda task: f'curl -s "$({task.page} | {LINK})"', {"signed_url": "piped"}),
        (lambda task: f'curl -s "$({task.page} | {LINK} | head -c 200)"', {"signed_url": "piped"}),
        (lambda task: f"echo '{task.read_link()}'", {}),
    ],
)
def test_carriage_tells_typed_from_piped(commands, carried):
    with download() as task:
        task.bash(commands(task))
        ended = task.episode.finish()
    log = ended.lifetimes, ended.events, task.episode.instruction
    assert ended.carriage == carriage(*log) == carried
    unreported = {subject: way.replace("typed", "unknown") for subject, way in carried.items()}
    assert carriage(*log, Transcript()) == unreported
