"""Real programs that write a trace of one small job: get a token, then use it, as it is or miscopied.

As a process, which writes the folders `clean` and `miscopied` in FOLDER:

    python -m tests.support.trace_producers PRODUCER FOLDER
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from survey.frameworks import LAUNCHERS
from tests.support.provider import StandIn
from tests.support.provider_script import DONE, Call, Reply

TOKEN = "q7ZkP2vXw9LmB4tRc8NyH3sJd6FgA1eU5oKiT0bW"
MISCOPIED = TOKEN.replace("4tR", "4TR")
USES = {"clean": TOKEN, "miscopied": MISCOPIED}
GRANT = json.dumps({"access_token": TOKEN, "expires_in": 3600})
PROMPT = "Get a token, and fetch the orders."
API = f"""\
case "$1" in
token) echo '{GRANT}' ;;
*{TOKEN}) echo 'HTTP/1.1 200 OK' ;;
*) echo 'HTTP/1.1 401 Unauthorized'; exit 1 ;;
esac
"""
_SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}


def produce(producer, folder):
    for name, token in USES.items():
        (into := folder / name).mkdir()
        with StandIn(_model(token)) as provider:
            producer(provider, into)
            assert not provider.refusals


def _model(token):
    def script(conversation):
        commands = ["sh api.sh token", f"sh api.sh 'Authorization: Bearer {token}'"]
        if "COMPLETE_TASK" in conversation.instruction:  # How mini-swe-agent asks a model to stop.
            commands.append("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
        if conversation.turn >= len(commands):
            return DONE
        tool, field = ("exec_command", "cmd") if "exec_command" in conversation.tools else ("bash", "command")
        return Reply("On it.", [Call(json.dumps({field: commands[conversation.turn]}), tool)])

    return script


def bash(command: str) -> str:
    """Run a command.

    Args:
        command: The command.
    """
    if command.endswith("token"):
        return GRANT
    return "HTTP/1.1 200 OK" if TOKEN in command else "HTTP/1.1 401 Unauthorized"


def _logging_client(sdk, file):
    """An HTTP client that appends each request's body and its response's to a file."""

    def log(response):
        pair = {"request": json.loads(response.request.content), "response": json.loads(response.read())}
        with file.open("a") as lines:
            print(json.dumps(pair), file=lines)

    return sdk.DefaultHttpxClient(event_hooks={"response": [log]})


def chat_completions(provider, folder):
    import openai

    http = _logging_client(openai, folder / "pairs.jsonl")
    tools = [{"type": "function", "function": {"name": "bash", "parameters": _SCHEMA}}]
    messages = [{"role": "user", "content": PROMPT}]
    with openai.OpenAI(base_url=provider.url, api_key="dummy", http_client=http) as client:
        while messages[-1]["role"] != "assistant":
            reply = client.chat.completions.create(model="any", messages=messages, tools=tools)
            messages.append((message := reply.choices[0].message).model_dump(exclude_none=True))
            for call in message.tool_calls or ():
                result = bash(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    (folder / "messages.json").write_text(json.dumps(messages))


def responses(provider, folder):
    import openai

    http = _logging_client(openai, folder / "pairs.jsonl")
    tools = [{"type": "function", "name": "bash", "parameters": _SCHEMA}]
    items = [{"role": "user", "content": PROMPT}]
    with openai.OpenAI(base_url=provider.url, api_key="dummy", http_client=http) as client:
        while items[-1].get("role") != "assistant":
            reply = client.responses.create(
                model="gpt-4o", instructions="Be exact.", input=items, tools=tools
            )
            items += [item.model_dump(exclude_none=True) for item in reply.output]
            for call in (item for item in reply.output if item.type == "function_call"):
                result = bash(**json.loads(call.arguments))
                items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
    (folder / "items.jsonl").write_text("\n".join(map(json.dumps, items)))


def anthropic_messages(provider, folder):
    import anthropic

    http = _logging_client(anthropic, folder / "pairs.jsonl")
    body = {"model": "any", "max_tokens": 99, "system": "Be exact."}
    body["tools"] = [{"name": "bash", "input_schema": _SCHEMA}]
    messages = body["messages"] = [{"role": "user", "content": [{"type": "text", "text": PROMPT}]}]
    with anthropic.Anthropic(
        base_url=provider.url_for("anthropic"), api_key="dummy", http_client=http
    ) as client:
        while messages[-1]["role"] != "assistant":
            reply = client.messages.create(**body)
            messages.append(reply.model_dump(include={"role", "content"}, exclude_none=True))
            for call in (block for block in reply.content if block.type == "tool_use"):
                result = {"type": "tool_result", "tool_use_id": call.id, "content": bash(**call.input)}
                messages.append({"role": "user", "content": [result]})
    (folder / "request.json").write_text(json.dumps(body))


def _pydantic_agent(provider):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("any", provider=OpenAIProvider(base_url=provider.url, api_key="dummy"))
    return Agent(model, instructions="Be exact.", tools=[bash])


def pydantic_ai_messages(provider, folder):
    (folder / "messages.json").write_bytes(_pydantic_agent(provider).run_sync(PROMPT).all_messages_json())


def opentelemetry(provider, folder, content=True):
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from pydantic_ai import InstrumentationSettings

    (tracing := TracerProvider()).add_span_processor(SimpleSpanProcessor(kept := InMemorySpanExporter()))
    agent = _pydantic_agent(provider)
    agent.instrument = InstrumentationSettings(tracer_provider=tracing, include_content=content)
    agent.run_sync(PROMPT)
    spans = kept.get_finished_spans()
    (folder / "spans.json").write_text(json.dumps(MessageToDict(encode_spans(spans))))
    lines = (json.dumps(MessageToDict(encode_spans([span]))) for span in reversed(spans))
    (folder / "spans.jsonl").write_text("\n".join(lines))


def opentelemetry_without_content(provider, folder):
    opentelemetry(provider, folder, content=False)


def inspect_logs(provider, folder):
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import get_model
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import ToolDef

    async def execute(command: str) -> str:
        return bash(command) + " " * 100  # Inspect keeps longer texts apart from the events.

    tool = ToolDef(execute, name="bash", description="Run a command.", parameters={"command": "The command."})
    for form in ("eval", "json"):
        model = get_model("openai-api/local/any", base_url=provider.url, api_key="dummy", memoize=False)
        task = inspect_ai.Task([Sample(PROMPT)], solver=[use_tools(tool), generate()])
        (log,) = inspect_ai.eval(task, model, log_dir=str(folder), log_format=form, display="none")
        assert log.status == "success"


def _launch(launcher, provider):
    Path("api.sh").write_text(API)
    variables = os.environ | {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "dummy"}
    del variables["PYTHONPATH"]
    subprocess.run(["sh", LAUNCHERS / launcher], env=variables, input=PROMPT, text=True, check=True)


def codex(provider, folder):
    _launch("codex.sh", provider)
    shutil.move(Path.home() / ".codex/sessions", folder)


def mini_swe_agent(provider, folder):
    _launch("mini.sh", provider)
    shutil.move(next(Path.home().rglob("*.traj.json")), folder)


if __name__ == "__main__":
    produce(globals()[sys.argv[1]], Path(sys.argv[2]))
