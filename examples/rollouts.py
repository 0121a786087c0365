"""Collect groups of rollouts for training, from any OpenAI-compatible server, as JSON lines.

A group shares one seed, and so one instance: its rewards differ only by what the policy did.
"""

import argparse
import asyncio
import json
import os
import random
from statistics import fmean

from openai import AsyncOpenAI

import contractbench
from contractbench import StopReason, UsageError

TRAINING_SEEDS = range(2**32)  # `contractbench run` draws every episode's seed from above these.


async def converse(client, model, episode, messages):
    tools = [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
        }
        for t in episode.tools
    ]
    for _ in range(episode.default_replies):
        reply = await client.chat.completions.create(model=model, messages=messages, tools=tools)
        choice = reply.choices[0]
        messages.append(choice.message.model_dump(exclude_none=True))
        for call in choice.message.tool_calls or []:
            cut_off = choice.finish_reason == "length" and call is choice.message.tool_calls[-1]
            run = episode.refuse_cut_off if cut_off else episode.call
            shown = await run(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": shown})
        if episode.timed_out or not choice.message.tool_calls:
            return StopReason.FINISHED
    return StopReason.MAX_TURNS


async def rollout(client, options, task, seed):
    # `open_episode_async(task, seed=seed)` is the same, and stores nothing.
    async with contractbench.record_episode(
        task, options.outdir, f"policy/{options.model}", seed=seed
    ) as episode:
        if episode.task.has_breaks:
            raise UsageError(
                f"Leave out {task}: it resets the context, and a rollout here is one conversation."
            )
        messages = [
            {"role": "system", "content": episode.briefing},
            {"role": "user", "content": episode.instruction},
        ]
        stop_reason = await converse(client, options.model, episode, messages)
        episode.report(messages=messages)
        result = await episode.finish(stop_reason)
    verdict = {"reward": result.reward, "label": result.label, "strict": result.strict}
    return verdict | {"training_reward": result.training_reward, "messages": messages}


async def main(options):
    draw = random.Random(options.seed)
    async with AsyncOpenAI(
        base_url=options.base_url, api_key=os.environ.get("VLLM_API_KEY", "none")
    ) as client:
        for _ in range(options.groups):
            task, seed = draw.choice(options.tasks), draw.choice(TRAINING_SEEDS)
            group = await asyncio.gather(*(rollout(client, options, task, seed) for _ in range(options.size)))
            mean = fmean(each["training_reward"] for each in group)
            rollouts = [each | {"advantage": each["training_reward"] - mean} for each in group]
            print(json.dumps({"task": task, "seed": seed, "rollouts": rollouts}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--tasks", nargs="+", default=[task.name for task in contractbench.list_tasks()])
    parser.add_argument("--groups", type=int, default=4)
    parser.add_argument("--size", type=int, default=8, help="rollouts in a group")
    parser.add_argument("--seed", type=int, default=0, help="for drawing the tasks and their seeds")
    parser.add_argument("--outdir", default="results/rollouts")
    asyncio.run(main(parser.parse_args()))
