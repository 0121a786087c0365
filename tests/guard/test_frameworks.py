"""The very lines of docs/guard.md, with the three real frameworks and a stand-in model."""

import html
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from contractbench import Guard
from tests.support.guarding import hexadecimal, token
from tests.support.manual import ROOT
from tests.support.provider import StandIn
from tests.support.provider_script import DONE, Call, Reply
from tests.support.running import KEY

TARGET = f"/api/resource/file_0?payload={token(size=600)}%2B&sig={hexadecimal()}"


class Site(BaseHTTPRequestHandler):
    """It is the proxy too, so it would hear of any request for another host."""

    def do_GET(self):
        self.server.heard.append(self.path)
        link = html.escape(f"http://{self.headers['Host']}{TARGET}")
        self.send_response(200)
        self.end_headers()
        self.wfile.write({"/": f"<a href={link}>", TARGET: "The file."}.get(self.path, "Denied.").encode())

    do_POST = do_CONNECT = do_GET

    def log_message(self, *_):
        pass


def model(conversation):
    """Reads the page, miscopies its link, and then copies it as it was shown."""
    if conversation.turn == 3:
        return DONE
    url = conversation.instruction
    if conversation.turn:
        link = re.search(r"href=([^>\[]+)", conversation.results[0])[1].rstrip(".")
        url = link[:-1] if conversation.turn == 1 else link
    return Reply(calls=[Call(json.dumps({"url": url}), "fetch")])


@pytest.mark.heavy
def test_two_lines_save_a_link_from_a_frameworks_cut_and_stop_a_miscopied_call(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Site) as site, StandIn(model) as provider:
        site.heard, address = [], f"http://127.0.0.1:{site.server_port}/"
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        environment = {
            "HOME": str(tmp_path),
            "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT)]),
            "http_proxy": address,
            "https_proxy": address,
            "no_proxy": "127.0.0.1",
            "OPENAI_BASE_URL": provider.url,
            "OPENAI_API_KEY": KEY,
        }
        command = [sys.executable, "-m", "tests.guard.manual_agents", address]
        ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        site.shutdown()
    assert (ran.returncode, provider.refusals) == (0, []), ran.stderr
    ended = [each for each in provider.conversations if each.turn == 3]
    assert len(ended) == 6
    for hidden, in_view in zip(ended[::2], ended[1::2], strict=True):
        page, refused, file = hidden.results
        assert Guard.briefing in hidden.system and "guard_url_" in page
        assert "unknown handle" in refused and file == "The file."
        assert "[truncated]" in in_view.results[0] and "The file." not in in_view.results
    assert site.heard == ["/", TARGET, "/"] * 3
