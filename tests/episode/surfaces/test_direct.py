import asyncio
import html
import re
import socket
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import httpx2
import pytest
import requests

from contractbench import HarnessError, Limits, ToolFaults, UsageError, open_episode, open_episode_async
from contractbench.episode.episode import open_spec, start_episode
from contractbench.episode.instance import Instance, replay
from contractbench.episode.spec import EpisodeSpec
from contractbench.episode.surfaces.address import Address
from contractbench.episode.surfaces.direct import DirectSurface
from contractbench.packs import load_pack
from tests.support.packs import no_code_task, write_task
from tests.support.running import wait_until


def play(folder, client, *edits, **options):
    task = load_pack(str(write_task(folder / "pack", "ticket", *edits))).task("ticket")

    async def run():
        spec = EpisodeSpec.of(task, seed=1, clock="wall", **options)
        episode = await start_episode(spec, DirectSurface(spec.surface_config, Address().bind(), folder))
        try:
            async with httpx2.AsyncClient(
                base_url=episode.site.base_url, trust_env=False, timeout=120
            ) as http:
                return await client(episode, http)
        finally:
            await episode.close()

    return asyncio.run(run())


def test_outputs_from_elsewhere_can_be_scored_later(tmp_path):
    async def client(episode, http):
        ticket = (await http.get("/ticket")).json()["ticket"]
        return episode, (await http.get("/file", headers={"X-Ticket": ticket})).content

    episode, body = play(tmp_path, client)
    instance = Instance(EpisodeSpec.of(episode.task, seed=1, clock="wall"), episode.site)
    replay(instance.service, episode.events)
    rewards = [instance.conclude(outputs, episode.elapsed).reward for outputs in ({"file_0.txt": body}, {})]
    assert rewards == [1, 0]


def test_requests_past_the_limit_are_turned_away(tmp_path):
    async def client(episode, http):
        return [(await http.get("/ticket")).status_code for _ in range(3)], len(episode.events)

    assert play(tmp_path, client, limits=Limits(requests=2)) == ([200, 200, 403], 2)


def test_an_idle_connection_is_closed(tmp_path, monkeypatch):
    monkeypatch.setattr("contractbench.sandbox.http._IDLE_SECONDS_AFTER_HEAD", 0.01)

    async def run():
        spec = EpisodeSpec.of("scheduled-maintenance", clock="wall")
        listener = Address().bind()
        async with open_spec(spec, DirectSurface(spec.surface_config, listener, tmp_path)):
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            writer.write(b"HEAD /task HTTP/1.1\r\nHost: a\r\n\r\n")
            with closing(writer):
                return await asyncio.wait_for(reader.read(), 60)

    assert asyncio.run(run()).endswith(b"\r\n\r\n")


def test_a_fault_in_the_task_is_an_error_and_not_a_score(tmp_path):
    async def client(episode, http):
        assert (await http.get("/ticket")).status_code == 500
        await episode.finish()

    with pytest.raises(HarnessError, match="ZeroDivisionError"):
        play(tmp_path, client, ("self.ticket.issue().value", "1 / 0"))


@pytest.fixture
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def listening(episode):
    with socket.socket() as line:
        return line.connect_ex(("127.0.0.1", int(episode.base_url.rpartition(":")[2]))) == 0


def download(episode, get):
    """Plays presigned-url-download as an agent's own tool would, with nothing of ours."""
    url = html.unescape(re.search('href="(.+?)"', get(f"{episode.base_url}/task").text)[1])
    anchor = re.search(r"characters \d+ to \d+: `(\w+)`", episode.instruction)[1]
    token = get(f"{episode.base_url}/api/precheck").json()["precheck_token"]
    headers = {"X-Seed-Anchor": anchor, "X-Contract-Proof": f"{anchor}:{token[-8:]}"}
    Path(episode.output_dir, "file_0.txt").write_bytes(get(url, headers=headers).content)


@pytest.mark.usefixtures("no_proxy")
class TestOnTheVirtualClock:
    def test_unmodified_clients_pass_and_are_charged_alike(self):
        times = set()
        for get in (httpx2.get, requests.get):
            with open_episode("presigned-url-download", surface="direct") as episode:
                assert episode.base_url in episode.instruction and episode.output_dir in episode.instruction
                download(episode, get)
                result = episode.finish()
            assert (result.strict, result.exact, result.clock) == (True, True, "virtual")
            times.add(result.elapsed)
        assert len(times) == 1

    def test_a_request_costs_a_call_and_a_wait_its_length(self, tmp_path):
        with open_episode(no_code_task(tmp_path), surface="direct") as episode:
            requests.post(f"{episode.base_url}/{'p' * 99}", data="b" * 90, headers={"X-A": "v" * 7})
            assert (episode.events[0].at, episode.elapsed) == (3, 3.05)
            assert (episode.wait(30), episode.elapsed) == ("Waited 30 s.", 33.05)
            assert requests.get(f"{episode.base_url}/_contractbench/wait?seconds=1.5").ok
            assert episode.elapsed == 34.55
            assert [event.kind for event in episode.events] == ["request", "turn", "turn"]

    @pytest.mark.parametrize("query", ["", "seconds=-1", "seconds=nan", "seconds=soon", "s=3"])
    def test_a_bad_wait_is_refused_and_says_how(self, tmp_path, query):
        with open_episode(no_code_task(tmp_path), surface="direct") as episode:
            answer = requests.get(f"{episode.base_url}/_contractbench/wait?{query}")
            assert (answer.status_code, episode.elapsed) == (400, 0)
            assert "?seconds=30" in answer.text

    def test_a_value_expires_during_a_wait_and_the_explanation_tells_where_the_time_went(self, tmp_path):
        with open_episode(no_code_task(tmp_path), surface="direct") as episode:
            ticket = requests.get(f"{episode.base_url}/ticket").json()["ticket"]
            episode.wait("29")  # As a Retry-After header has it.
            requests.get(f"{episode.base_url}/file", headers={"X-Ticket": ticket})
            result = episode.finish()
        assert result.label == "EXPIRED_BEFORE_USE"
        assert "29 s waiting, 2.22 s charged for 1 tool call" in result.explanation

    def test_an_agent_that_is_early_and_never_waited_is_told_about_sleep(self):
        with open_episode("scheduled-maintenance", surface="direct") as episode:
            for path in ("status", "report"):
                requests.get(f"{episode.base_url}/api/{path}")
            assert "If it slept, that did not move the clock." in episode.finish().explanation

    def test_past_the_time_limit_a_client_is_told_to_stop(self, tmp_path):
        with open_episode(no_code_task(tmp_path), surface="direct", timeout=5) as episode:
            answers = [requests.get(f"{episode.base_url}/ticket") for _ in range(4)]
            answers.append(requests.get(f"{episode.base_url}/_contractbench/wait?seconds=1"))
            result = episode.finish()
        assert [each.status_code for each in answers] == [200, 200, 403, 403, 403]
        assert (answers[-1].json()["error"], result.stop_reason) == ("episode_over", "timeout")
        assert len(result.events) == 2

    def test_a_blocking_client_in_async_code_is_answered(self):
        async def run():
            async with open_episode_async("presigned-url-download", surface="direct") as episode:
                download(episode, lambda url, **options: requests.get(url, timeout=60, **options))
                return await episode.finish()

        assert asyncio.run(run()).strict

    def test_many_episodes_run_at_once_and_leave_nothing_behind(self):
        with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
            episodes = [
                stack.enter_context(open_episode("presigned-url-download", surface="direct", seed=seed))
                for seed in range(24)
            ]
            list(pool.map(lambda episode: download(episode, requests.get), episodes))
            assert all(episode.finish().strict for episode in episodes)
        assert not any(Path(episode.output_dir).parent.exists() for episode in episodes)
        assert not listening(episodes[0])

    def test_an_agent_that_outlives_its_episode_keeps_the_port_and_changes_nothing(self, tmp_path):
        async def run():
            async with open_episode_async(no_code_task(tmp_path), surface="direct") as episode:
                episode.keep_port_until(ended)
                await episode.finish()
            return episode

        ended = Future()
        episode = asyncio.run(run())
        assert requests.get(f"{episode.base_url}/ticket").json()["error"] == "episode_over"
        assert episode.events == ()
        ended.set_result(None)
        wait_until(lambda: not listening(episode))

    def test_requests_in_parallel_are_each_charged(self, tmp_path):
        with open_episode(no_code_task(tmp_path), surface="direct") as episode, ThreadPoolExecutor(8) as pool:
            assert all(pool.map(requests.get, [f"{episode.base_url}/ticket"] * 16))
            assert episode.elapsed == pytest.approx(16 * (2 + 7 / 200 + 0.05))

    def test_tool_faults_are_refused(self, tmp_path):
        opening = open_episode(no_code_task(tmp_path), surface="direct", tool_faults=ToolFaults(cut_input=9))
        with pytest.raises(UsageError, match="uses its own"), opening:
            pass
