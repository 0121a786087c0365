"""Real programs that write a trace of one small job: get a token, then use it, as it is or miscopied.

As a process, which writes the folders `clean` and `miscopied` in FOLDER:

    python -m tests.support.trace_producers PRODUCER FOLDER
"""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from survey.frameworks import LAUNCHERS
from tests.support.provider import StandIn
from tests.support.provider_script import DONE, Call, Reply
from tests.support.trace_samples import MISCOPIED, TOKEN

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
    from inspect_ai.log._recorders.chunked.convert import convert_eval_logs_to_chunked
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
        if form == "eval":
            convert_eval_logs_to_chunked(log.location, str(folder / "chunked"), chunk_size=2)


def playwright(folder):
    """A page that fetches a token and sends it on. It has no model, so it is not for `produce`."""
    from playwright.sync_api import sync_playwright

    use = """async token => {
        await (await fetch("/token")).text();
        await (await fetch("/orders", {headers: {Authorization: "Bearer " + token}})).text();
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Api) as server, sync_playwright() as driver:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        for name, token in USES.items():
            with browser.new_context(record_har_path=folder / name / "traffic.har") as context:
                (page := context.new_page()).goto(f"http://127.0.0.1:{server.server_port}/")
                page.evaluate(use, token)
        browser.close()
        server.shutdown()


class _Api(BaseHTTPRequestHandler):
    def do_GET(self):
        refused = self.path == "/orders" and self.headers["Authorization"] != f"Bearer {TOKEN}"
        body = (GRANT if self.path == "/token" else "{}").encode()
        self.send_response(401 if refused else 200)
        self.send_header("Content-Type", "text/html" if self.path == "/" else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _launch(launcher, provider):
    Path("api.sh").write_text(API)
    variables = os.environ | {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "dummy"}
    del variables["PYTHONPATH"]
    subprocess.run(["sh", LAUNCHERS / launcher], env=variables, input=PROMPT, text=True, check=True)


def codex(provider, folder):
    _launch("codex.sh", provider)
    shutil.move(Path.home() / ".codex/sessions", folder)
    with (folder / "events.jsonl").open("w") as events:
        command = ["codex", "exec", "--json", "--skip-git-repo-check", "--sandbox", "workspace-write", PROMPT]
        subprocess.run(command, env=os.environ | {"OPENAI_API_KEY": "dummy"}, stdout=events, check=True)
    shutil.rmtree(Path.home() / ".codex/sessions")


def mini_swe_agent(provider, folder):
    _launch("mini.sh", provider)
    shutil.move(next(Path.home().rglob("*.traj.json")), folder)


if __name__ == "__main__":
    produce(globals()[sys.argv[1]], Path(sys.argv[2]))
