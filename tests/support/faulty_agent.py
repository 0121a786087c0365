"""An outside agent in which the test is the model, and the tool and the framework can be given faults."""

import html
import json
import re
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import unquote, urlsplit

from contractbench import open_episode

TASK = "presigned-url-download"


def assistant(call_id, name, arguments):
    call = {"id": f"call_{call_id}", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def result(call_id, text):
    return {"role": "tool", "tool_call_id": f"call_{call_id}", "content": text}


def mistyped(url, at=200):
    return url[:at] + ("A" if url[at] != "A" else "B") + url[at + 1 :]


def link_in(page):
    """As much of the link as a page shows."""
    return html.unescape(re.search(r"""href=\\*"(.*?)(?:\\*"|\Z)""", page, re.DOTALL)[1])


def decoded(text):
    return unquote(text)


def cut(marker=""):
    """Cuts the link, in a URL or a page, 400 characters after its start."""
    return lambda text: re.sub(r"(?s)(http://\S+?/api/resource/.{360}).*", rf"\1{marker}", text)


def same(text):
    return text


class FaultyAgent:
    """`reports` is `nothing`, a `history` at the end, each model input (`inputs`), or its `tools`' runs too.

    `tool_out` and `framework_out` change a URL, and `tool_in` and `framework_in` a result. `input_filter`
    changes what the model is sent, and leaves the history alone.
    """

    def __init__(self, episode, surface, reports, **faults):
        self.episode, self.surface, self.reports = episode, surface, reports
        self.faults = dict.fromkeys(
            ["tool_out", "tool_in", "framework_out", "framework_in", "input_filter"], same
        )
        self.faults |= faults
        if reports == "tools":
            self.tool = episode.report.tool(self.tool)
        self.history = [{"role": "user", "content": episode.instruction}]

    @property
    def view(self):
        change = self.faults["input_filter"]
        return [
            each | {"content": change(each["content"])} if each["content"] else each for each in self.history
        ]

    def link(self):
        self.get(f"{self.episode.base_url}/task")
        return link_in(self.view[-1]["content"])

    def get(self, *urls, order=list):
        """One reply, with a call for each URL. They run in `order`."""
        calls = [(f"{len(self.history)}_{at}", url) for at, url in enumerate(urls)]
        replies = [assistant(call_id, "fetch", {"url": url}) for call_id, url in calls]
        reply = replies[0] | {"tool_calls": [each["tool_calls"][0] for each in replies]}
        if self.reports in ("inputs", "tools"):
            self.episode.report(model_input=self.view, messages=reply)
        texts = {call_id: self.tool(self.faults["framework_out"](url)) for call_id, url in order(calls)}
        self.history += [
            reply,
            *(result(each, self.faults["framework_in"](texts[each])) for each, _ in calls),
        ]
        return self.history[-1]["content"]

    def tool(self, url):
        return self.faults["tool_in"](self.send(self.faults["tool_out"](url)))

    def send(self, url):
        if self.surface == "shell":
            return self.episode.bash(f"curl -sgi '{url.replace(' ', '%20')}'")
        if self.surface == "http":
            return self.episode.call("http_request", {"url": url})
        host = urlsplit(url).netloc
        with closing(HTTPConnection(host)) as connection:
            connection.request("GET", url.partition(host)[2].replace(" ", "%20"))
            response = connection.getresponse()
            return f"{response.status}\n{response.read().decode()}"

    def finish(self):
        if self.reports == "history":
            self.episode.report(messages=self.history)
        elif self.reports != "nothing":
            self.episode.report(model_input=self.view, messages={"role": "assistant", "content": "Done."})
        return self.episode.finish()

    def blames(self):
        return [violation.blame for violation in self.finish().violations]


@contextmanager
def faulty_agent(surface="direct", reports="history", *, seed=1, dials=None, **faults):
    dials = {"hardening": False} | (dials or {})
    with open_episode(TASK, seed=seed, dials=dials, surface=surface) as episode:
        yield FaultyAgent(episode, surface, reports, **faults)
