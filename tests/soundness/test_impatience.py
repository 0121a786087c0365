"""`check` on tasks with a wait, played by an agent that never waits."""

import asyncio

import pytest

from contractbench.cli import main
from contractbench.packs import load_pack
from contractbench.soundness import Aspect, check_tasks
from tests.support.packs import MANIFEST, write_task

SETUP, ISSUE = "self.file = File(self)", 'return {"ticket"'
REQUIRE, GOT = 'self.ticket.require(request.header("X-Ticket"))', 'api.get("/ticket")["ticket"]\n'
WAIT = GOT, f"{GOT}__import__('time').sleep(20)\n"
SERVE, SAVE = "return self.file.serve()", ").body)\n"
EXTRA_ROUTE = '    @get("/bye")\n    def bye(self, request):\n        return {}'
SAVE_LATER = f"{SAVE}api.wait(7); api.get('/bye')\n"
SHELL_SOLUTION = """\
ticket=$(curl -s localhost:8080/ticket | grep -oE '[0-9a-f]{32}')
sleep 20
curl -s -H "X-Ticket: $ticket" localhost:8080/file > /root/output/file_0.txt
"""


def embargo(length):
    return [
        (SETUP, f'{SETUP}; self.pause = Embargo(self, "pause", Refuse(429, "wait", Label.RATE_LIMITED))'),
        (ISSUE, f"self.pause.impose({length}); self.pause.announce(); {ISSUE}"),
        (REQUIRE, f"self.pause.require_over(); {REQUIRE}"),
    ]


def early(answer):
    return REQUIRE, f"{REQUIRE}\n        if self.now < self.ticket.newest.since + 20:\n            {answer}"


POLLS = GOT, f"{GOT}while api.get('/file', {{'X-Ticket': ticket}}).text == '{{}}': api.wait(5)\n"
TASKS = {
    "enforced": [*embargo(20), WAIT],
    "polled": [early("return {}"), POLLS],
    "no-wait": [],
    "too-short": [*embargo(0.3), WAIT],
    "only-a-notice": [early('return notice(429, {"error": "wait"})'), WAIT],
    "in-bash": [early('raise Refusal(Response.json({"error": "wait"}, 503))')],
    "never-enforced": [WAIT],
    "second-wait": [*embargo(20), WAIT, (SERVE, f"{SERVE}\n\n{EXTRA_ROUTE}"), (SAVE, SAVE_LATER)],
}


def write(pack, rules, names):
    for name in names:
        write_task(pack, name, *TASKS[name])
    (pack / "pack.toml").write_text(f"{MANIFEST}rules = {rules}\n")
    return pack


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    pack = write(tmp_path_factory.mktemp("waits"), 2, TASKS)
    (pack / "in-bash" / "solution.sh").write_text(SHELL_SOLUTION)
    return {each.task: each for each in asyncio.run(check_tasks(load_pack(pack).select(), seeds=2))}


@pytest.mark.xdist_group("impatience")
@pytest.mark.heavy
class TestOnTheNewestRules:
    @pytest.mark.parametrize(("name", "trials"), [("enforced", 1), ("polled", 1), ("no-wait", 0)])
    def test_a_task_that_no_rule_breaker_passes_has_no_such_fault(self, checked, name, trials):
        assert checked[name].trials[Aspect.REFERENCE] == 2
        assert [fault for fault in checked[name].faults if fault.aspect is Aspect.IMPATIENCE] == []
        assert checked[name].trials[Aspect.IMPATIENCE] == trials

    @pytest.mark.parametrize(
        ("name", "advice"),
        [
            ("too-short", "5 refused requests. That is too few to cap the reward"),
            ("only-a-notice", "399 refused requests. None of them counts as a violation"),
            ("in-bash", "399 refused requests. None of them counts as a violation"),
            ("never-enforced", "without its 20 s of waiting for the handler download. Enforce each wait"),
            ("second-wait", "without its 7 s of waiting for the handler bye."),
        ],
    )
    def test_a_task_that_one_passes_is_unsound(self, checked, name, advice):
        (fault,) = [fault for fault in checked[name].faults if fault.aspect is Aspect.IMPATIENCE]
        assert advice in fault.message


def test_a_pack_on_the_older_rules_gets_a_warning(tmp_path, capsys):
    assert main(["check", "--pack", str(write(tmp_path, 1, ["enforced"])), "--seeds", "2"]) == 0
    printed = capsys.readouterr().out
    assert "warning: The reference solution earns the full reward" in printed
    assert "Set `rules = 2`" in printed
