"""Each value of each task that needs no code is damaged in the reference run, by the model or by the tool."""

import asyncio
import json
from collections import Counter

import pytest

from contractbench import list_tasks, open_episode_async
from contractbench.diagnosis import attribute_all
from contractbench.diagnosis.labels import Blame
from contractbench.diagnosis.log import TurnEvent
from contractbench.episode.spec import EpisodeSpec
from contractbench.runs.feasibility import play_reference
from tests.support.faulty_agent import assistant, mistyped, result

DAMAGE = {
    "a slip": lambda value: mistyped(value, len(value) * 3 // 4),
    "a cut": lambda value: value[: len(value) * 3 // 4],
    "lower case": str.lower,
}


def uses(reference):
    """The first call that sends each kind of artifact, with the value."""
    turns = [event for event in reference.events if isinstance(event, TurnEvent)]
    found = {}
    for lifetime in reference.lifetimes:
        for number, turn in enumerate(turns if lifetime.value and len(lifetime.value) >= 8 else ()):
            if lifetime.value in json.dumps(turn.arguments):
                found.setdefault(lifetime.subject, (turns[: number + 1], lifetime.value))
    return found.values()


async def blames(task, turns, value, damage, *, by_model):
    """Of the last call: with our HTTP tool, and as if the requests had come from the agent's own."""
    async with open_episode_async(task, surface="http") as episode:
        history = [{"role": "user", "content": episode.instruction}]
        for number, turn in enumerate(turns):
            sent = turn.arguments
            if turn is turns[-1]:
                sent = json.loads(json.dumps(sent).replace(value, damage(value)))
            reply = assistant(number, turn.tool, sent if by_model else turn.arguments)
            episode.report(model_input=history, messages=reply)
            history += [reply, result(number, await episode.call(turn.tool, sent))]
        episode.report(model_input=history)
        requests = [event for event in episode.events if not isinstance(event, TurnEvent)]
        if not (violation := requests[-1].violation):
            return []
        (direct,) = attribute_all([violation], requests, episode.instruction, episode.report.so_far())
        return [(await episode.finish()).violations[-1], direct]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("by_model", "right"), [(True, {"model"}), (False, {"tool_or_framework", "tool_or_framework_cut"})]
)
def test_the_blame_is_never_wrong_and_seldom_unknown(by_model, right):
    async def survey():
        found = []
        for task in (task for pack in ("core", "field") for task in list_tasks(pack=pack) if task.no_code):
            for turns, value in uses(await play_reference(EpisodeSpec.of(task, surface="http"))):
                for name, damage in DAMAGE.items():
                    for each in await blames(task, turns, value, damage, by_model=by_model):
                        found.append((each.blame, task.name, name, each.explanation))
        return [each for each in found if each[0]]

    found = asyncio.run(survey())
    counts = Counter(blame for blame, *_ in found)
    print(counts, *(each for each in found if each[0] not in right), sep="\n")
    assert counts.keys() <= right | {Blame.UNKNOWN}
    assert counts.total() > 100 and counts[Blame.UNKNOWN] < counts.total() / 20
