"""One small request that tests a model's key, name and tool calling, the way that an episode would."""

from collections.abc import Sequence
from dataclasses import dataclass

from contractbench.agents.llm.agent import ROLE, ModelAgent, describe_tools
from contractbench.agents.llm.conversation import Conversation
from contractbench.agents.llm.providers.defaults import Streaming
from contractbench.agents.llm.reply import PARSER_ADVICE, ModelReply
from contractbench.contracts.routes import Tool
from contractbench.episode.configuration import ToolFormat
from contractbench.episode.surfaces.shell import BASH
from contractbench.errors import HarnessError, UsageError
from contractbench.results.trace import Trace
from contractbench.sandbox import Checkup


@dataclass(frozen=True, slots=True)
class _Errand:
    """Stands for an episode. The command is never run."""

    instruction: str = "Run this command with bash: echo ready"
    tools: Sequence[Tool] = (BASH,)
    elapsed: float = 0
    time_limit: float = 1
    timed_out: bool = False


async def try_model(agent: ModelAgent) -> Checkup:
    errand, trace, connection = _Errand(), Trace(), agent.connection
    system = f"{ROLE}\n\n{describe_tools(errand, connection.options)}"
    conversation = Conversation(connection, errand, trace, system)
    conversation.say(errand.instruction)
    try:
        reply = await conversation.reply()
    except UsageError as error:
        return Checkup(agent.name, False, str(error))
    except HarnessError as error:
        advice = "Check the address and the flags. If the provider is at fault, try again later."
        return Checkup(agent.name, False, str(error), advice)
    finally:
        await agent.close()
    if fault := _fault(reply, connection.options.tool_format):
        return Checkup(agent.name, False, "\n".join([f"it answered, but {fault[0]}", *trace.notes]), fault[1])
    streamed = "not streamed" if connection.defaults.streaming is Streaming.OFF else "streamed"
    found = f"it answered and called the tool ({streamed}, {_spending(trace)})"
    return Checkup(agent.name, True, "\n".join([found, *trace.notes]))


def _fault(reply: ModelReply, tool_format: ToolFormat) -> tuple[str, str] | None:
    """What is wrong, and what to do about it."""
    if any(call.traced().command and not call.cut_off for call in reply.calls):
        return None
    if reply.unparsed:
        return "its server is not parsing tool calls", PARSER_ADVICE
    if reply.at_limit:
        return "it reached the output limit before it had called the tool", "Raise --max-tokens."
    advice = PARSER_ADVICE if tool_format is ToolFormat.NATIVE else "Try it without --tool-format text."
    if reply.calls:
        return f"its call is not valid: {reply.calls[0].tool} {reply.calls[0].raw[:200]!r}", advice
    return f"it called no tool, and said {reply.text[:200]!r}", advice


def _spending(trace: Trace) -> str:
    if trace.tokens.input is None:
        return "no usage reported"
    cost = "price unknown" if trace.cost is None else f"${trace.cost:.4f}"
    return f"{trace.tokens.input + (trace.tokens.output or 0):,} tokens, {cost}"
