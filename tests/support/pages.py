"""A report with a little of everything in it, and what a reader does on a web page."""

import shutil

from contractbench.cli import main
from contractbench.diagnosis.labels import Cause, Label
from contractbench.diagnosis.log import BreakEvent, Evidence, Lifetime, TurnEvent, Violation
from contractbench.results.trace import Trace
from tests.support.results import CUT, EXPIRED, HOSTILE, request, store, store_published, store_runs

MARKUP = '</script></pre><img src="x" onerror="window.owned=1"><!--'
URL = "/file?sig=" + "".join(f"{number:04x}" for number in range(500)) + "%2Bend"
LONG_TASK = "presigned-url-download-with-a-name-that-goes-on-and-on"
EPISODES = 71
_DECODED = Violation(
    label=Label.MUTATED_TOKEN,
    subject="url",
    cause=Cause.PERCENT_DECODED,
    detail=MARKUP,
    explanation=MARKUP,
    at=10,
    evidence=Evidence(expected=URL, received=URL.replace("%2B", "+")),
)


def write_report(folder):
    root = folder / "results"
    store_runs(root, "p/careful", {"download": [1, 1], "refresh": [1, 1]})
    store(root, "p/sloppy", "download", 0, 1)
    _store_damaged_then_late(root)
    store_runs(root, "p/sloppy", {"refresh": [0, None]})
    store_runs(root, "p/cutting", {"download": [0, 0]}, violations=[CUT])

    third = {"settings": {"pack": "third"}}
    store_runs(root, "p/many", {"long": [1] * 30} | {f"task-{number}": [1] for number in range(18)}, **third)
    (store(root, "p/torn", "torn", 0, 1, **third) / "events.jsonl").write_text("{")
    _store_with_breaks(root, **third)
    _store_many_turns(root, **third)
    for place, run_seed in (("a", 0), ("b", 2**60 + 1), ("c", 2**60 + 1)):
        store(root / place, "p/seeded", LONG_TASK, 0, 1, run_seed=run_seed, **third)
    for size in (1024, 256, 0.5, 0.25):
        store(root, "p/sized", "long", 0, 1, settings={"pack": "third", "dials": {"size": size}})

    store(root, MARKUP + HOSTILE, MARKUP, 0, 1, settings={"pack": "other" + MARKUP})
    store_published(root, "p/theirs", "old", 0, 0, ["REVOKED_TOKEN"])
    bundle = shutil.make_archive(folder / "results", "zip", root)
    assert main(["report", bundle, "--output", str(folder / "report.html")]) == 0
    return folder / "report.html"


def _store_log(root, agent, task, run, events, lifetimes=(), instruction="Begin.", **fields):
    told = Trace()
    told.transcribe(instruction, events)
    violations = [each.violation for each in events if getattr(each, "violation", None)]
    fields |= {
        "trace": told,
        "log": (events, lifetimes),
        "virtual_seconds": max(each.done for each in events),
    }
    store(root, agent, task, run, 0, violations=violations, **fields)


def _store_damaged_then_late(root):
    late = EXPIRED.model_copy(update={"at": 40, "subject": "url", "evidence": Evidence(since=2, limit=32)})
    turn = TurnEvent(at=0, started=2, done=41, tool="bash", arguments={"command": MARKUP}, shown="x" * 5000)
    events = (
        turn,
        request(2, "/start"),
        request(10, "/" + MARKUP, _DECODED),
        request(40, URL + "&k=KEY", late),
    )
    lifetimes = (
        Lifetime(kind="artifact", subject="url", value=URL, since=2, until=32),
        Lifetime(kind="artifact", subject="a_key_with_a_long_name", value="KEY", since=2.25, until=1185.72),
    )
    _store_log(root, "p/sloppy", "download", 1, events, lifetimes, HOSTILE)


def _store_with_breaks(root, **fields):
    reset = BreakEvent(at=2, done=62, note=MARKUP, message="Go on.", reset=True)
    pause = BreakEvent(at=70, done=80, note="Waiting.", message="Back.", reset=False)
    _store_log(root, "p/rested", "errand", 0, (request(1, "/start"), reset, pause), **fields)


def _store_many_turns(root, **fields):
    """400 calls, each with a new token. The token of call 350 is late."""
    events, lifetimes = [], []
    for call in range(1, 401):
        at, value = 10 * call, f"token-{call}."
        evidence = Evidence(since=at - 5, limit=at - 1)
        late = EXPIRED.model_copy(update={"at": at, "evidence": evidence}) if call == 350 else None
        until = evidence.limit if late else at + 2
        lifetimes.append(Lifetime(kind="artifact", subject="token", value=value, since=at - 5, until=until))
        turn = TurnEvent(
            at=at - 2, started=at, done=at + 1, tool="bash", arguments={"command": value}, shown="ok"
        )
        events += [turn, request(at, f"/{value}", late)]
    _store_log(root, "p/patient", "errand", 0, tuple(events), tuple(lifetimes), **fields)
    store(root, "p/patient", "errand", 1, 1, **fields)


def open_cell(tab, agent, task):
    tab.click(f'.heat [title^="{agent}, {task}:"]')
    tab.text(".verdict")


def choose(tab, name, *values):
    """Open a filter's menu, tick or untick the values, and close it."""
    tab.click(f"#{name}-filter summary")
    for value in values:
        tab.click(f"#{name}-filter label", value)
    tab.press("Escape")
