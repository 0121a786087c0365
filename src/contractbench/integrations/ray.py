"""Spread a run's episodes over a Ray cluster. Workers only play; the driver stores every result."""

import asyncio
import importlib
import logging
import os
import site
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from contractbench.agents import key_variables
from contractbench.agents.llm.providers.aliases import FILE_VARIABLE, user_file
from contractbench.contracts.clock import ClockKind
from contractbench.episode.surfaces.interface import NO_SANDBOX
from contractbench.errors import UsageError, missing_extra
from contractbench.integrations.pack_files import pack_files
from contractbench.packs import load_pack
from contractbench.results.run_state import Spending
from contractbench.runs.plan import Job, Plan
from contractbench.runs.scheduler import allow_open_files
from contractbench.runs.worker import JobResult, Player, Worker, WorkerLost
from contractbench.sandbox import choose_backend, choose_clock
from contractbench.version import __version__

logger = logging.getLogger("contractbench")

SECONDS_TO_START = 120
_CALLS_AT_ONCE = 4096
_ALIASES, _PACK = "models.toml", "pack"
_OWN = "local"


class Cluster:
    def __init__(self, plans: Sequence[Plan], *, own: bool) -> None:
        self._plans, self._own = plans, own
        self.cores = max(1, int(_ray().cluster_resources().get("CPU", 0)))

    @contextmanager
    def workers(self, count: int) -> Iterator[Sequence[Worker]]:
        """Start a worker on each of that many CPUs. One that could score differently is left out."""
        ray = _ray()
        options = {"num_cpus": 1, "scheduling_strategy": "SPREAD", "max_concurrency": _CALLS_AT_ONCE}
        actors = [ray.remote(_Node).options(**options).remote() for _ in range(min(count, self.cores))]
        try:
            yield self._admit(actors)
        finally:
            for actor in actors:
                ray.kill(actor)

    def _admit(self, actors: list[Any]) -> list[Worker]:
        ray = _ray()
        # Ray's control store keeps runtime environments and constructor arguments, but not those of a call.
        environment = _environment(self._plans) | ({"HOME": str(Path.home())} if self._own else {})
        needs = (environment, _files(self._plans), _requirements(self._plans))
        answers = [actor.prepare.remote(*needs) for actor in actors]
        ready, _ = ray.wait(answers, num_returns=len(answers), timeout=SECONDS_TO_START)
        workers: list[Worker] = []
        refusals = set()
        for actor, answer in zip(actors, answers, strict=True):
            try:
                refusal = ray.get(answer) if answer in ready else "No CPU of the cluster came free for it."
            except ray.exceptions.RayError as error:
                refusal = f"It could not start ContractBench {__version__}: {_gist(error)}"
            if refusal:
                refusals.add(refusal)
            else:
                workers.append(_RayWorker(actor))
        if not workers:
            raise UsageError("No Ray worker can play this run. " + " ".join(sorted(refusals)))
        for refusal in sorted(refusals):
            logger.warning("A Ray worker was refused. %s", refusal)
        return workers


@contextmanager
def join_cluster(address: str | None, plans: Sequence[Plan]) -> Iterator[Cluster]:
    """Connect to the cluster at `address` or RAY_ADDRESS, or else start one on this machine for the run."""
    address = address or os.environ.get("RAY_ADDRESS") or _OWN
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # Or `uv run` would upload the folder's .env.
    with private_cluster_environment() if address == _OWN else nullcontext():
        ray = _ray()
        options = {"include_dashboard": False} if address == _OWN else {}
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise UsageError(f"Can't reach a Ray cluster at {address}: {_gist(error)}") from error
    try:
        yield Cluster(plans, own=address == _OWN)
    finally:
        ray.shutdown()


@contextmanager
def private_cluster_environment() -> Iterator[None]:
    """Ray processes started inside this use loopback and contact nobody. Enter it before importing Ray."""
    # Even with usage statistics off, Ray asks cloud metadata services where it runs, unless it finds
    # this file in the home folder, and it reports that statistics are off, unless the URL is empty.
    home = user_cache_path("contractbench") / "ray-home"
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    settings = {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_raylet_start_wait_time_s": str(SECONDS_TO_START),
    }
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


def _ray() -> Any:
    """Ray reads its settings on import, so it is imported only after they are set."""
    try:
        return importlib.import_module("ray")
    except ImportError as error:
        raise missing_extra("ray", "--executor ray") from error


class _RayWorker:
    def __init__(self, actor: Any) -> None:
        self._actor = actor
        self._error: type[Exception] = _ray().exceptions.RayError

    async def play(self, ticket: int, job: Job) -> JobResult:
        try:
            outcome: JobResult = await self._actor.play.remote(ticket, job)
        except self._error as error:
            raise WorkerLost(_gist(error)) from error
        return outcome

    async def spending(self) -> dict[int, Spending]:
        # A node that has gone silent must not hold up the progress display until Ray gives it up.
        with suppress(self._error, TimeoutError):
            return dict(await asyncio.wait_for(self._actor.spending.remote(), 2))
        return {}

    async def halt(self) -> None:
        with suppress(self._error):
            await self._actor.halt.remote()

    async def close(self) -> None:
        with suppress(self._error):
            await self._actor.close.remote()


class _Node(Player):
    """A Player on a machine that shares neither the driver's disk nor its environment."""

    def __init__(self) -> None:
        super().__init__()
        self._folder = tempfile.TemporaryDirectory(prefix="contractbench-ray-")

    async def prepare(
        self, environment: dict[str, str], files: dict[str, bytes], requirements: list[dict[str, str]]
    ) -> str | None:
        """Take what the driver sent, and say why this machine can't play, if it can't."""
        os.environ.update(environment)
        for name, content in files.items():
            path = Path(self._folder.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        if _ALIASES in files:
            os.environ[FILE_VARIABLE] = str(Path(self._folder.name, _ALIASES))
        allow_open_files(_CALLS_AT_ONCE)
        try:
            for each in requirements:
                self._require(**each)
        except UsageError as error:
            return f"On node {_ray().get_runtime_context().get_node_id()[:8]}: {error}"
        return None

    async def play(self, ticket: int, job: Job) -> JobResult:
        return await super().play(
            ticket, replace(job, spec=replace(job.spec, pack=self._locate(job.spec.pack)))
        )

    async def close(self) -> None:
        await super().close()
        self._folder.cleanup()

    def _locate(self, pack: str) -> str:
        sent = Path(self._folder.name, _PACK)
        return str(sent) if sent.is_dir() else pack

    def _require(self, release: str, pack: str, version: str, sandbox: str, clock: str) -> None:
        here = load_pack(self._locate(pack))
        if version not in here.versions:
            raise UsageError(
                f"it has pack {here.manifest.name} {here.manifest.version}, and the run uses {version}. "
                "Install the same version everywhere."
            )
        if release != __version__:
            raise UsageError(f"it has ContractBench {__version__}. Install {release} everywhere.")
        if sandbox == NO_SANDBOX:
            return
        if choose_clock(ClockKind(clock), choose_backend(sandbox, trusted=False, containers=True)) != clock:
            raise UsageError(f"it lacks the {clock} clock. Run `contractbench doctor` there.")


def _requirements(plans: Sequence[Plan]) -> list[dict[str, str]]:
    """As plain values, which a worker with another release can still read."""
    return [
        {
            "release": __version__,
            "pack": plan.pack,
            "version": plan.configuration.pack_version,
            "sandbox": plan.configuration.sandbox,
            "clock": plan.configuration.clock.value,
        }
        for plan in plans
    ]


def _environment(plans: Sequence[Plan]) -> dict[str, str]:
    names = {name for plan in plans for name in key_variables(plan.agent_argument)}
    return {name: os.environ[name] for name in names if name in os.environ}


def _files(plans: Sequence[Plan]) -> dict[str, bytes]:
    """The user's aliases, and the pack if it is a folder and not installed."""
    files = {_ALIASES: user_file().read_bytes()} if user_file().is_file() else {}
    pack = Path(plans[0].pack)
    if pack.resolve() == load_pack(plans[0].pack).folder.resolve():
        files |= {
            f"{_PACK}/{file.relative_to(pack).as_posix()}": file.read_bytes() for file in pack_files(pack)
        }
    return files


def _gist(error: Exception) -> str:
    """The last line of one of Ray's errors, which carry a remote traceback."""
    return (str(error).strip().splitlines() or [type(error).__name__])[-1].strip()
