import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from contractbench import HarnessError, Limits, ToolFaults, UsageError, open_episode
from contractbench.diagnosis.log import RequestEvent
from tests.support.packs import no_code_task

SERVE = "return self.file.serve()"


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return no_code_task(tmp_path_factory.mktemp("pack"))


@pytest.fixture
def episode(task):
    with open_episode(task, surface="http") as episode:
        yield episode


def request(episode, url, **arguments):
    return episode.call("http_request", {"url": url, **arguments})


def body(shown):
    return shown.partition("\n\n")[2]


def fetch(episode, **arguments):
    ticket = json.loads(body(request(episode, "/ticket")))["ticket"]
    return request(episode, f"{episode.base_url}/file", headers={"X-Ticket": ticket}, **arguments)


def last_request(episode):
    return [event for event in episode.events if isinstance(event, RequestEvent)][-1]


@pytest.mark.parametrize("name", ["file_0.txt", "./file_0.txt", "/root/output/file_0.txt"])
def test_a_response_is_shown_whole_and_saved(episode, name):
    shown = fetch(episode, save_as=name)
    assert re.fullmatch(
        r"HTTP/1.1 200 OK\nDate: .+ GMT\nContent-Type: .+\n"
        r"\[Saved 49 bytes as /root/output/file_0.txt.\]\n\ncontent \w{40}\n",
        shown,
    )
    assert episode.finish().strict


@pytest.mark.parametrize(("change", "passes"), [(str, True), (str.strip, False)])
def test_a_file_is_written_exactly_as_given(episode, change, passes):
    episode.call("write_file", {"path": "file_0.txt", "content": change(body(fetch(episode)))})
    assert episode.finish().success is passes


def test_calls_and_waits_are_charged(episode):
    request(episode, "/ticket?" + "a" * 192)
    assert episode.elapsed == 3.05
    assert (episode.wait(30), episode.elapsed) == ("Waited 30 s.", 35.06)


@pytest.mark.parametrize("seconds", [-1, float("nan"), float("inf"), "soon", None])
def test_a_wait_that_is_no_number_raises(episode, seconds):
    with pytest.raises(UsageError, match="number of seconds"):
        episode.wait(seconds)


@pytest.mark.parametrize(
    ("url", "target"),
    [
        ("/a/../b//c?x=%2b%2F+&amp;y=%zz&&", "/a/../b//c?x=%2b%2F+&amp;y=%zz&&"),
        ("http://localhost:8080", "/"),
        ("HTTP://LOCALHOST:8080?a", "/?a"),
        ("http://127.0.0.1:8080/a#b", "/a"),
        ("/a b\né", "/a%20b%0A%C3%A9"),
    ],
)
def test_a_url_is_sent_as_it_was_written(episode, url, target):
    request(episode, url)
    assert last_request(episode).target == target


def test_headers_and_body_are_sent_as_they_were_written(episode):
    headers = {"accept": "text/xml", "X-N": 7, "X-U": " é ", "Content-Length": "1"}
    request(episode, "/x", method="post", headers=headers, body="a=%2B é\r\n")
    sent = last_request(episode)
    assert (sent.method, sent.body) == ("POST", "a=%2B é\r\n".encode())
    assert dict(sent.headers) == {
        "Host": "localhost:8080",
        "Content-Length": "10",
        "accept": "text/xml",
        "X-N": "7",
        "X-U": "Ã©",
    }


def test_a_body_that_is_an_object_is_sent_as_json_and_nulls_are_left_out(episode):
    request(episode, "/x", method=None, headers=None, save_as=None, body={"id": 2**63 - 1})
    sent = last_request(episode)
    assert (sent.body, dict(sent.headers)["Content-Type"]) == (
        b'{"id": 9223372036854775807}',
        "application/json",
    )


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        *(
            ("http_request", {"url": url}, "must start with http://localhost:8080")
            for url in (
                *("", "ticket", "//example.invalid/", "http://example.invalid:8080/", "file:///ticket"),
                *("http://localhost:8081/", "https://localhost:8080/", "http://localhost:8080@a.invalid/"),
            )
        ),
        ("http_request", {"url": "/", "params": {"a": "b"}}, 'no argument "params"'),
        ("http_request", {}, '"url", a string'),
        ("http_request", {"url": "/", "method": "GET /"}, "one word"),
        ("http_request", {"url": "/", "headers": "A: b"}, "must be an object"),
        ("http_request", {"url": "/", "headers": {"A b": "c"}}, "name of a header"),
        ("http_request", {"url": "/", "headers": {"A": "b\r\nC: d"}}, "line break"),
        ("http_request", {"url": "/", "headers": {"A": ["b"]}}, "must be a string"),
        ("http_request", {"url": "/", "body": 5}, "must be a string"),
        ("http_request", {"url": "/", "save_as": True}, "must be a string"),
        ("http_request", {"url": "/", "save_as": "../x"}, "Files go in /root/output/"),
        ("write_file", {"path": "/tmp/x", "content": ""}, "Files go in /root/output/"),
        ("write_file", {"path": "", "content": ""}, "Files go in /root/output/"),
        ("write_file", {"path": "x", "content": {}}, '"content", a string'),
        ("wait", {"seconds": -1}, "not negative"),
        ("bash", {"command": "true"}, "http_request, wait, write_file"),
    ],
)
def test_a_bad_call_is_not_run_and_says_why(episode, tool, arguments, words):
    assert words in episode.call(tool, arguments)
    assert [event.kind for event in episode.events] == ["refused"]


def test_bytes_that_are_not_text_are_saved_whole(tmp_path):
    task = no_code_task(tmp_path, ("File(self)", 'File(self, content=b"\\xff\\x00")'))
    with open_episode(task, surface="http") as episode:
        assert "not UTF-8 text" in fetch(episode, save_as="file_0.txt")
        assert episode.finish().strict


def test_head_has_no_body(episode):
    assert body(request(episode, "/ticket", method="HEAD")) == ""


def test_the_limits_hold(task):
    limits = Limits(output_chars=20, requests=2, request_bytes=100, file_bytes=30)
    with open_episode(task, surface="http", limits=limits) as episode:
        assert "Output cut" in request(episode, "/ticket")
        assert request(episode, "/" + "a" * 100).startswith("HTTP/1.1 413")
        assert request(episode, "/ticket").startswith("HTTP/1.1 403")
        assert episode.call("write_file", {"path": "a", "content": "b" * 30}).startswith("Nothing was saved")
        assert episode.finish().outputs == {}


def test_a_tool_fault_reaches_a_header_and_is_blamed_for_it(task):
    with open_episode(task, surface="http", tool_faults=ToolFaults(cut_input=28)) as episode:
        fetch(episode)
        decisive = episode.finish().decisive
    assert (decisive.label, decisive.blame) == ("TRUNCATED", "tool_layer")


def test_a_url_that_a_tool_fault_spoils_is_not_sent(task):
    with open_episode(task, surface="http", tool_faults=ToolFaults(cut_input=10)) as episode:
        assert request(episode, f"{episode.base_url}/ticket").startswith("Error: A URL must start with")
        assert episode.finish().label == "TOOL_INPUT_TOO_LONG"


def test_a_fault_in_the_task_is_an_error_and_not_a_score(tmp_path):
    with open_episode(no_code_task(tmp_path, (SERVE, "1 / 0")), surface="http") as episode:
        with pytest.raises(HarnessError, match="ZeroDivisionError"):
            fetch(episode)
        with pytest.raises(HarnessError):
            episode.finish()


def test_calls_from_many_threads_take_turns(episode):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: request(episode, "/ticket"), range(64)))
    assert [event.kind for event in episode.events] == ["turn", "request"] * 64


def test_the_wall_clock_works_too(task):
    with open_episode(task, surface="http", clock="wall") as episode:
        episode.wait(0.05)
        fetch(episode, save_as="file_0.txt")
        result = episode.finish()
    assert (result.strict, result.exact, result.elapsed >= 0.05) == (True, False, True)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("cumulative-hash-chain", {"surface": "http"}, "not in its pack's group @no_code"),
        ("cumulative-hash-chain", {"surface": "direct"}, "not in its pack's group @no_code"),
        ("mcp-expiring-handle", {"surface": "http"}, "brings its own tools"),
        ("basic-oauth-token", {"surface": "http", "sandbox": "bwrap"}, "runs no commands"),
        ("basic-oauth-token", {"surface": "htp"}, "http"),
    ],
)
def test_what_can_not_be_played_is_refused_and_not_scored(name, options, words):
    with pytest.raises(UsageError, match=words), open_episode(name, **options):
        pass
