"""One episode for any HTTP client: `contractbench serve TASK`."""

import asyncio
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from contractbench.episode.episode import AsyncEpisode
from contractbench.episode.surfaces.address import Address
from contractbench.episode.surfaces.direct import DirectSurface
from contractbench.errors import UsageError
from contractbench.files import is_stray
from contractbench.results.reader import StoredEpisode
from contractbench.runs.recorder import Recorder
from contractbench.serve.signals import enter_pressed, first_of, signals_caught


async def serve_episode(
    recorder: Recorder,
    address: Address,
    base_url: str | None,
    output: Path | None,
    announce: Callable[[AsyncEpisode], None],
) -> StoredEpisode:
    """Serve until Enter, a signal or the time limit. Without `output`, files go in a temporary folder."""
    with signals_caught() as caught, _output_folder(output) as folder, address.bind() as listener:
        async with recorder:
            try:
                surface = DirectSurface(recorder.spec.surface_config, listener, folder, base_url)
                episode = await recorder.open(surface)
            except Exception as error:
                return await recorder.fail(error)
            announce(episode)
            await first_of(enter_pressed(), caught.wait(), _timed_out(episode))
            return await recorder.finish()


async def _timed_out(episode: AsyncEpisode) -> None:
    while not episode.timed_out:
        await asyncio.sleep(0.05)


@contextmanager
def _output_folder(given: Path | None) -> Iterator[Path]:
    if given is None:
        with tempfile.TemporaryDirectory(prefix="cb-") as scratch:
            (folder := Path(scratch, "output").resolve()).mkdir()
            yield folder
        return
    try:
        given.mkdir(parents=True, exist_ok=True)
        used = not all(is_stray(each.name) for each in given.iterdir())
    except OSError as error:
        raise UsageError(f"Can't use {given} for output: {error.strerror}. Give another --output.") from None
    if used:
        raise UsageError(f"{given} holds files, which would be scored. Empty it, or give another --output.")
    yield given.resolve()
