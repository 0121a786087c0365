import asyncio
from contextlib import closing

import httpx2
import pytest

from contractbench import HarnessError, Limits
from contractbench.episode.episode import open_spec, start_episode
from contractbench.episode.instance import Instance, replay
from contractbench.episode.spec import EpisodeSpec
from contractbench.episode.surfaces.address import Address
from contractbench.episode.surfaces.direct import DirectSurface
from contractbench.packs import load_pack
from tests.support.packs import write_task


def play(folder, client, *edits, **options):
    task = load_pack(str(write_task(folder / "pack", "ticket", *edits))).task("ticket")

    async def run():
        spec = EpisodeSpec.of(task, seed=1, clock="wall", **options)
        episode = await start_episode(spec, DirectSurface(Address().bind(), spec.limits, folder, None))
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
        async with open_spec(spec, DirectSurface(listener, spec.limits, tmp_path, None)):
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
