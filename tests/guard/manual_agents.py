"""Runs the agents of docs/guard.md, behind a cut that each framework makes itself."""

import asyncio
import sys
from functools import partial
from types import SimpleNamespace

from agents import RunConfig
from pydantic_ai.capabilities import ProcessHistory

from contractbench import Guard
from tests.examples.planted import trim_items, trim_results, trimmed_parts
from tests.support.manual import ROOT, blocks


def add_cut(names):
    if "Runner" in names:
        config = RunConfig(call_model_input_filter=trim_items, tracing_disabled=True)
        names["Runner"] = SimpleNamespace(run=partial(names["Runner"].run, run_config=config))
    elif "Agent" in names:
        names["Agent"] = partial(names["Agent"], capabilities=[ProcessHistory(trimmed_parts)])
    else:
        names["create_agent"] = partial(names["create_agent"], middleware=[trim_results])


async def main(prompt):
    tool, *agents = (block.text for block in blocks(ROOT / "docs/guard.md") if block.language == "py")
    for agent in agents:
        # The stand-in asks more of a client of a reasoning model than the frameworks give by default.
        exec(f"{tool}\n{agent}".replace("gpt-5.2", "gpt-4o"), names := {})
        add_cut(names)
        await names["answer"](prompt)
        names["Guard"] = partial(Guard, shortest=10_000)  # It hides nothing, which shows what the cut does.
        await names["answer"](prompt)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
