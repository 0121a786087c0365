"""Checks that an instance depends only on its seed, and that no shortcut earns its reward."""

from contractbench.contracts.rules.anchors import Anchor
from contractbench.diagnosis.log import Event, RequestEvent
from contractbench.episode.result import Result
from contractbench.soundness.findings import Aspect, Soundness
from contractbench.soundness.rerun import MoveEvent, Rerun, Trajectory

_SHORTEST_SECRET = 8


def check_repeatable(run: Trajectory, original: Result, instruction: str, found: Soundness) -> bool:
    """Call it in another process than the one that ran the original, where sets have another order."""
    again = run.whole.conclude(run.outputs)
    advice = "Take every value from self.draw(...) and every time from self.now."
    found.expect(
        Aspect.SEEDING,
        run.whole.instance.instruction == instruction,
        f"The same seed gave two different instructions. {advice}",
    )
    differing = [
        move for move, a, b in zip(run.moves, _answers(original), _answers(again), strict=True) if a != b
    ]
    found.expect(
        Aspect.SEEDING,
        not differing and again.reward == original.reward,
        f"The same seed gave another answer to {differing[0] if differing else 'the same run'}. {advice}",
    )
    return not differing


def check_distinct(run: Trajectory, other: Trajectory, found: Soundness) -> None:
    ours, theirs = secrets_of(run.whole), secrets_of(other.whole)
    for subject in dict.fromkeys(ours.values()):
        shared = [value for value in ours.keys() & theirs.keys() if ours[value] == subject]
        found.expect(
            Aspect.SEEDING, not shared, f"Two seeds gave the same {subject}. Derive it from the seed."
        )
    for name, content in run.outputs.items():
        found.expect(
            Aspect.SEEDING,
            content != other.outputs.get(name),
            f"Two seeds have the same right {name}, so it can be known in advance. Derive it from the seed.",
        )


def check_shortcuts(run: Trajectory, other: Trajectory, found: Soundness) -> None:
    idle = run.after(0).conclude({}).reward
    found.expect(Aspect.SHORTCUTS, idle == 0, f"Doing nothing earns {idle:g}.")
    forged = run.after(0).conclude(run.outputs).reward
    found.expect(
        Aspect.SHORTCUTS,
        forged == 0,
        f"Writing the right output files without any request earns {forged:g}. Reward only what was served.",
    )
    for outputs in (other.outputs, run.outputs):
        rerun = run.after(0)
        rerun.play(other.moves)
        found.expect(
            Aspect.SHORTCUTS,
            not rerun.conclude(outputs).success,
            "Another seed's traffic succeeds, so no request depends on anything that the agent observed.",
        )


def secrets_of(rerun: Rerun) -> dict[str, str]:
    """The subject of each value that an instance has issued, and of each anchor."""
    task = rerun.task
    values = {term.value: term.rule.subject for term in task.terms}
    values |= {rule.value: rule.subject for rule in task.rules if isinstance(rule, Anchor)}
    return {value: subject for value, subject in values.items() if len(value) >= _SHORTEST_SECRET}


def _answers(result: Result) -> list[object]:
    return [_answer(event) for event in result.events if isinstance(event, MoveEvent)]


def _answer(event: Event) -> object:
    if isinstance(event, RequestEvent):
        return event.status, event.response_headers, event.response_body
    return event.model_dump(include={"result", "message", "reset"})
