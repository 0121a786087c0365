"""Each value of each task of @no_code is damaged in its reference run, at each of three places."""

import asyncio
import html
import json

import pytest

from contractbench import list_tasks, open_episode_async
from contractbench.diagnosis import attribute_all
from contractbench.diagnosis.labels import Blame
from contractbench.diagnosis.log import TurnEvent
from contractbench.episode.spec import EpisodeSpec
from contractbench.runs.feasibility import play_reference
from tests.support.faulty_agent import assistant, mistyped, result

EITHER = {Blame.TOOL_OR_FRAMEWORK, Blame.TOOL_OR_FRAMEWORK_CUT}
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


async def blames(task, turns, value, damage, place):
    """Of the last call: with our HTTP tool, and as if the requests had come from the agent's own."""
    async with open_episode_async(task, surface="http") as episode:

        def shown(text):
            if place != "the way in":
                return text
            return text.replace(value, damage(value)).replace(html.escape(value), html.escape(damage(value)))

        history = [{"role": "user", "content": shown(episode.instruction)}]
        for number, turn in enumerate(turns):
            sent = turn.arguments
            if turn is turns[-1]:
                sent = json.loads(json.dumps(sent).replace(value, damage(value)))
            reply = assistant(number, turn.tool, turn.arguments if place == "the way out" else sent)
            episode.report(model_input=history, messages=reply)
            history += [reply, result(number, shown(await episode.call(turn.tool, sent)))]
        episode.report(model_input=history)
        requests = [event for event in episode.events if not isinstance(event, TurnEvent)]
        given = html.unescape("".join([episode.instruction, *(turn.shown for turn in turns[:-1])]))
        if not (violation := requests[-1].violation) or (place == "the way in" and value not in given):
            return []
        (direct,) = attribute_all([violation], requests, episode.instruction, episode.report.so_far())
        return [(await episode.finish()).violations[-1], direct]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("place", "right"),
    [("the model", {Blame.MODEL}), ("the way out", EITHER), ("the way in", {*EITHER, Blame.FRAMEWORK})],
)
def test_every_damaged_value_gets_the_right_blame(place, right):
    async def survey():
        found = []
        for task in (task for pack in ("core", "field") for task in list_tasks(pack=pack) if task.no_code):
            for turns, value in uses(await play_reference(EpisodeSpec.of(task, surface="http"))):
                for name, damage in DAMAGE.items():
                    for each in await blames(task, turns, value, damage, place):
                        found.append((each.blame, task.name, name, each.explanation))
        return [each for each in found if each[0]]

    found = asyncio.run(survey())
    assert len(found) > 100
    assert [each for each in found if each[0] not in right] == []
