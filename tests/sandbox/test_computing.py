"""Computing is free but limited, and a loop that spins on the clock is a wait."""

import time

import pytest

from tests.support.sandboxes import Echo, python, shell

pytestmark = [pytest.mark.heavy, pytest.mark.needs("bwrap", "cc")]


def compute(cpu_seconds):
    return python(f"import time\nwhile time.process_time() < {cpu_seconds}: pass")


@pytest.mark.parametrize("rules", [1, 2])
def test_computing_is_free_even_while_others_wait(rules):
    with shell(rules=rules) as sh:
        sh("while sleep 0.1; do curl -s URL/renew; done &")
        assert sh(f"timeout 0.5 {compute(1.3)}") == ""
        assert (sh.sandbox.now, sh.sandbox.exact, sh.server.log) == (0, True, [])


def test_computing_that_notes_the_time_is_free():
    with shell() as sh:
        sh(python("import time\nfor _ in range(2_000_000): time.time()"))
        sh("for i in {1..100}; do date; done; for i in {1..20000}; do : $SECONDS; done")
        assert (sh.sandbox.now, sh.sandbox.exact) == (0, True)


def test_converting_many_dates_is_free():
    with shell() as sh:
        assert sh("for i in {1..1100}; do date -u -d @$i +%T; done | tail -1") == "00:18:20\n"
        assert (sh.sandbox.now, sh.sandbox.exact) == (0, True)


@pytest.mark.parametrize(
    "loop",
    [
        python("import time\nend = time.time() + 2\nwhile time.time() < end: pass"),
        "while ((SECONDS < 2)); do :; done",
        "end=$(($(date +%s) + 2)); while [ $(date +%s) -lt $end ]; do :; done",
        *(
            pytest.param(loop, marks=[pytest.mark.heavy, pytest.mark.needs(loop.split()[0])])
            for loop in [
                "python3 -c 'from time import monotonic as t\nend = t() + 2\nwhile t() < end: pass'",
                "bash -c 'end=$((EPOCHSECONDS + 2)); until ((EPOCHSECONDS >= end)); do :; done'",
                "perl -e '$end = time + 2; 1 while time < $end'",
            ]
        ),
    ],
    ids=["python", "SECONDS", "date", "monotonic", "EPOCHSECONDS", "perl"],
)
def test_a_loop_that_spins_on_the_clock_takes_exactly_its_length(loop):
    with shell() as sh:
        sh("(sleep 1.234; curl -s URL/meanwhile) >/dev/null &")
        assert sh(f"{loop}\ndate >/dev/null; curl -s URL/after") == "/after 2\n"
        assert sh.server.timeline == [(1.234, "/meanwhile"), (2, "/after")]
        assert sh.sandbox.exact


@pytest.mark.needs("node")
def test_so_does_one_in_node():
    with shell() as sh:
        sh("node -e 'const end = Date.now() + 2000; while (Date.now() < end);'")
        assert (sh.sandbox.now, sh.sandbox.exact) == (2, True)


def test_a_loop_that_spins_in_the_background_holds_nothing_up(backend):
    with shell(backend) as sh:
        assert sh("(while ((SECONDS < 3)); do :; done; curl -s URL/late) & echo ok") == "ok\n"
        sh.spend(2)
        sh("sleep 2")
        assert (sh.server.timeline, sh.sandbox.now, sh.sandbox.exact) == ([(3, "/late")], 4, True)


def test_a_loop_that_works_between_looks_at_the_clock_ends_too_and_is_marked():
    with shell(command_seconds=4.5) as sh:
        loop = "import time\nend = time.time() + 2\nwhile time.time() < end: sum(range(2000))"
        assert sh(python(loop)) == ""
        assert (sh.sandbox.now, sh.sandbox.exact) == (2, False)


def test_a_loop_that_waits_may_use_more_than_a_stretch_of_computing():
    burst = "    end = time.process_time() + 0.1\n    while time.process_time() < end: pass"
    with shell(command_seconds=0.5) as sh:
        assert sh(python(f"import time\nfor _ in range(10):\n    time.sleep(1)\n{burst}")) == ""
        assert (sh.sandbox.now, sh.sandbox.exact) == (10, True)


def test_real_time_does_not_end_a_command():
    class Overloaded(Echo):
        def receive(self, request, now):
            time.sleep(0.3)
            return super().receive(request, now)

    with shell(server=Overloaded(), command_seconds=0.5) as sh:
        assert sh("curl -s 'URL/[1-3]'") == "/1 1\n/2 2\n/3 3\n"
        assert (sh.sandbox.now, sh.sandbox.exact) == (0.15, True)


def test_endless_short_waits_reach_the_limit_on_a_whole_command():
    with shell(command_seconds=0.15) as sh:
        assert "1.5 s altogether" in sh("while :; do read -t 0.00001 <> <(:); done")
        assert sh.sandbox.now > 0
        assert not sh.sandbox.exact


def test_a_background_job_that_never_stops_computing_is_ended_and_nothing_else_is():
    with shell(command_seconds=0.5) as sh:
        sh("sleep 7 && curl -s URL/quiet &")
        sh("(sleep 5; while :; do :; done) &")
        result = sh.run("sleep 10; echo done")
        assert result.shown.startswith("done\n[A background job was ended at its limit of 0.5 s of real")
        assert (result.exit_code, sh.sandbox.now, sh.server.timeline) == (0, 10, [(7, "/quiet")])


def test_the_first_rules_keep_their_words():
    with shell(rules=1, command_seconds=0.3) as sh:
        assert sh("while :; do :; done") == "[The command was ended at its limit of 0.3 real seconds.]"
        assert sh("sleep infinity") == "[The command was ended at its limit of 0.3 real seconds.]"
        assert sh("while :; do :; done &") == (
            "[Background processes kept the sandbox busy between commands for 0.3 real seconds, "
            "so they were ended.]"
        )
        assert sh.sandbox.now == 0
