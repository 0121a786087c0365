"""A stand-in model provider on loopback, which speaks all four wire formats.

    with StandIn(replies("curl -s localhost:8080/", "echo done")) as provider:
        main(["run", "--agent", "vllm/any", "--base-url", provider.url])

A script is a function from a Conversation to a Reply or a Fault (see provider_script.py); it runs in the
request's own thread. As a process, which prints its URL and serves until it is ended:

    python -m tests.support.provider --latency 5 --fault-rate 0.2 --command 'echo one' --command 'echo two'
"""

import argparse
import json
import pkgutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.provider_script import Fault, flaky, replies
from tests.support.provider_wires import Invalid, wire_for


class StandIn(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, script=None, *, latency=0, key=None, port=0, remember=True):
        super().__init__(("127.0.0.1", port), Handler)
        self.script, self.latency, self.key, self.remember = script or replies(), latency, key, remember
        self.conversations = []
        """Every valid request, in order of arrival."""
        self.refusals = []
        """Why each invalid request was refused."""
        self.stopping = threading.Event()

    @property
    def url(self):
        """The base URL for `vllm/` and `openai/` models."""
        return self.url_for("vllm")

    def url_for(self, provider):
        path = {"anthropic": "", "google": "", "openrouter": "/api/v1"}.get(provider, "/v1")
        return f"http://127.0.0.1:{self.server_port}{path}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def answer(self, wire, path, headers, body):
        if self.key is not None and wire.key(headers) != self.key:
            return Fault(401, f"Incorrect API key provided: {wire.key(headers)}")
        try:
            conversation = wire.read(path, json.loads(body))
        except (Invalid, LookupError, TypeError, ValueError) as error:
            self.refusals.append(repr(error))
            return Fault(400, repr(error))
        conversation.headers = headers
        if self.remember:
            self.conversations.append(conversation)
        reply = self.script(conversation)
        if isinstance(reply, Fault):
            return reply
        self.stopping.wait(self.latency)
        return wire.write(conversation, reply)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        path = urlsplit(self.path).path
        if (wire := wire_for(path)) is None:
            return self.send(404, {"detail": "Not Found"})
        answer = self.server.answer(
            wire, path, {name.lower(): value for name, value in self.headers.items()}, body
        )
        if not isinstance(answer, Fault):
            return self.send(200, answer)
        if answer.hang:
            self.server.stopping.wait()
        if answer.hang or answer.drop:
            self.close_connection = True
            return None
        return self.send(
            answer.status, wire.error(answer) if answer.body is None else answer.body, answer.retry_after
        )

    def send(self, status, body, retry_after=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if data.startswith(b"<") else "application/json")
        self.send_header("Content-Length", str(len(data)))
        if retry_after is not None:
            self.send_header("Retry-After", str(retry_after))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def main():
    parser = argparse.ArgumentParser(description="Serve a stand-in model provider on loopback.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0, help="seconds before each reply")
    parser.add_argument("--fault-rate", type=float, default=0, help="the share of requests that fail")
    parser.add_argument("--seed", type=int, default=0, help="of the faults")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--command", action="append", default=[], help="the model's command, once a turn")
    source.add_argument("--script", type=pkgutil.resolve_name, help="module:function")
    given = parser.parse_args()
    script = flaky(given.script or replies(*given.command), given.fault_rate, given.seed)
    with StandIn(script, latency=given.latency, port=given.port, remember=False) as provider:
        print(provider.url, flush=True)
        with suppress(KeyboardInterrupt):
            provider.stopping.wait()


if __name__ == "__main__":
    main()
