"""The three example agents with a fault planted through each framework's own means.

`py:tests.examples.planted:AGENTS.langgraph.decoding_tool` is one. A run plays them one at a time.
"""

import copy
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import httpx
from agents import Runner
from agents.run_config import ModelInputData
from langchain.agents.middleware import wrap_model_call, wrap_tool_call
from langgraph.pregel import Pregel
from pydantic_ai import Agent
from pydantic_ai.capabilities import Hooks, ProcessHistory

from examples import langgraph_agent, openai_agents_agent, pydantic_ai_agent
from tests.support.faulty_agent import cut, decoded

shorten = cut("...[truncated]")


def decoding_request():
    send = httpx.AsyncClient.request
    return patch.object(
        httpx.AsyncClient,
        "request",
        lambda self, method, url, **more: send(self, method, decoded(url), **more),
    )


def decoding_response():
    return patch.object(httpx.Response, "text", property(lambda self: decoded(self.content.decode())))


def trim_items(call):
    items = [
        item | {"output": shorten(item["output"])} if "output" in item else item
        for item in call.model_data.input
    ]
    return ModelInputData(items, call.model_data.instructions)


def input_filter():
    config = partial(openai_agents_agent.RunConfig, call_model_input_filter=trim_items)
    return patch.object(openai_agents_agent, "RunConfig", config)


def trimmed_parts(messages):
    messages = copy.deepcopy(messages)
    for part in (part for message in messages for part in message.parts if part.part_kind == "tool-return"):
        part.content = shorten(part.content)
    return messages


def with_capability(capability):
    """After the example's own, where it could most easily go unseen."""
    agent = pydantic_ai_agent.Agent
    return lambda: patch.object(
        pydantic_ai_agent,
        "Agent",
        lambda *given, capabilities, **more: agent(*given, capabilities=[*capabilities, capability], **more),
    )


def with_middleware(middleware):
    create = partial(langgraph_agent.create_agent, middleware=[middleware])
    return lambda: patch.object(langgraph_agent, "create_agent", create)


@wrap_model_call
async def trim_results(request, handler):
    messages = [
        each.model_copy(update={"content": shorten(each.content)}) if each.type == "tool" else each
        for each in request.messages
    ]
    return await handler(request.override(messages=messages))


@wrap_tool_call
async def trim_arguments(request, handler):
    arguments = request.tool_call["args"] | {"url": cut()(request.tool_call["args"]["url"])}
    return await handler(request.override(tool_call=request.tool_call | {"args": arguments}))


async def trim_request(context, request_context):
    return replace(request_context, messages=trimmed_parts(request_context.messages))


def silent(**_):
    """A `report` that keeps nothing."""


silent.tool = lambda function: function


def variants(example, runner, method, history, **faults):
    """Those named `history...` report only the `history` of the result that the `runner`'s `method` gives."""

    def planted(name, fault):
        async def play(episode, report):
            run = getattr(runner, method)

            async def reporting(*given, **more):
                report(messages=history(await run(*given, **more)))

            if not name.startswith("history"):
                with fault():
                    return await example.play(episode, report)
            with fault(), patch.object(runner, method, reporting):
                return await example.play(episode, silent)

        play.agent_name = f"{example.__name__.partition('.')[2]}/{name}"
        return play

    faults |= {"decoding_tool": decoding_request, "decoded_response": decoding_response}
    faults |= {"history": nullcontext, "history_cut": faults["cutting_framework"]}
    return SimpleNamespace(**{name: planted(name, fault) for name, fault in faults.items()})


AGENTS = SimpleNamespace(
    openai_agents=variants(
        openai_agents_agent,
        Runner,
        "run",
        lambda result: result.to_input_list(),
        cutting_framework=input_filter,
    ),
    pydantic_ai=variants(
        pydantic_ai_agent,
        Agent,
        "run",
        lambda result: result.all_messages(),
        cutting_framework=with_capability(ProcessHistory(trimmed_parts)),
        cut_request=with_capability(Hooks(prepare_model_request=trim_request)),
    ),
    langgraph=variants(
        langgraph_agent,
        Pregel,
        "ainvoke",
        lambda state: state["messages"],
        cutting_framework=with_middleware(trim_results),
        cut_arguments=with_middleware(trim_arguments),
    ),
)
