"""`contractbench serve`."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from contractbench.agents.interface import AgentOptions
from contractbench.cli.console import notice, safe, stderr
from contractbench.cli.constants import DEFAULT_OUTDIR, EXIT_FAILED, EXIT_INTERRUPTED
from contractbench.cli.display.play import print_verdict
from contractbench.cli.display.wording import one_line
from contractbench.cli.flags import EpisodeFlags, Switch, TaskFlags, choose_seed, positive
from contractbench.contracts.clock import ClockKind
from contractbench.episode.configuration import AgentConfig, SurfaceKind
from contractbench.episode.episode import AsyncEpisode
from contractbench.episode.spec import EpisodeSpec, Options, configure_served
from contractbench.episode.surfaces.address import Address
from contractbench.errors import HarnessError, UsageError
from contractbench.results.record import Record
from contractbench.results.store import Store
from contractbench.runs.plan import Plan
from contractbench.runs.progress import PlanProgress
from contractbench.runs.recorder import Recorder
from contractbench.runs.resuming import earlier_records, task_to_resume
from contractbench.serve.http import serve_episode
from contractbench.serve.signals import first_of, input_lines, signals_caught


def serve(
    task: str | None = None,
    /,
    *,
    mcp: Switch = False,
    http: Switch = False,
    host: str | None = None,
    port: int | None = None,
    base_url: str | None = None,
    output: Path | None = None,
    k: Annotated[int, Parameter(name="--k", alias="-k", validator=positive)] = 1,
    seed: str = "0",
    outdir: Annotated[Path, Parameter(alias="--results-dir")] = DEFAULT_OUTDIR,
    name: str = "client",
    selection: TaskFlags | None = None,
    episode: EpisodeFlags | None = None,
) -> int:
    """Offer episodes to an outside client, and store the results.

    `serve TASK` prints the instruction and serves the task's API on the wall clock, with no sandbox, until
    Enter, Ctrl-C or the time limit. With `--surface direct`, the clock is the virtual one. `serve --mcp`
    offers a whole run to an MCP client, and resumes it.

    Parameters
    ----------
    task
        The task to serve.
    mcp
        Serve MCP on standard input and output.
    http
        With --mcp, use streamable HTTP instead. Prints a client configuration with this run's secret.
    host
        The address to listen on. By default 127.0.0.1, which only this machine can reach.
    port
        The port to listen on. By default a free one.
    base_url
        Without --mcp: the address that the instruction shows, if the client knows this one by another.
    output
        Without --mcp: an empty folder for the client's files. By default a temporary one.
    k
        With --mcp: runs of each task.
    seed
        With --mcp the run's seed, and otherwise the episode's. `random` draws one.
    outdir
        Where results go.
    name
        The client's name in the results, as `mcp/NAME` or `http/NAME`.
    """
    selection, flags = selection or TaskFlags(), episode or EpisodeFlags()
    address = Address(host or Address().host, port or 0)
    if not mcp:
        if task is None:
            raise UsageError("Say what to serve: `contractbench serve TASK` or `contractbench serve --mcp`.")
        plain = EpisodeFlags(set=flags.set, timeout=flags.timeout)
        direct = flags.surface is SurfaceKind.DIRECT
        allowed = direct or flags in (plain, replace(plain, clock=ClockKind.WALL))
        if http or k != 1 or selection.tasks or not allowed:
            raise UsageError(
                "`serve TASK` is one episode on the wall clock, with no sandbox or tools. --http, --k, "
                "--tasks, --guard and the options for sandboxes, costs and tool faults need --mcp. For the "
                "virtual clock, add --surface direct."
            )
        if base_url is not None and not base_url.startswith(("http://", "https://")):
            raise UsageError(f"--base-url must start with http:// or https://, unlike {base_url!r}.")
        agent = f"http/{name}"
        found = task_to_resume(task, None if selection == TaskFlags() else selection.pack, outdir, agent)
        if direct:
            configuration = flags.configure([found], AgentConfig(adapter="http", external=True))
        else:
            configuration = configure_served(
                [found], "http", Options(dials=flags.dials, timeout=flags.timeout)
            )
        spec = EpisodeSpec.single(found, choose_seed(seed), configuration, agent)
        recorder = Recorder(spec, Store.of(outdir, spec))
        stored = asyncio.run(serve_episode(recorder, address, base_url, output, _announce))
        if stored.record.error is not None:
            raise HarnessError(stored.record.error)
        print_verdict(stored.record, stored.path)
        return 0

    if base_url or output:
        raise UsageError(
            "--base-url and --output are for `serve TASK`: with --mcp, commands run in a sandbox."
        )
    earlier = earlier_records([outdir], [agent := f"mcp/{name}"])
    tasks = replace(selection, tasks=[*selection.tasks, *filter(None, [task])]).select(earlier)
    tasks = flags.playable(tasks)
    configuration = flags.configure(tasks, AgentConfig(adapter="mcp", external=True))
    names, run_seed = tuple(each.name for each in tasks), choose_seed(seed, earlier)
    plan = Plan(agent, AgentOptions(), agent, selection.source, names, k, run_seed, configuration, outdir)
    return asyncio.run(_serve_mcp(plan, address if http or host or port is not None else None))


def _announce(episode: AsyncEpisode) -> None:
    print(episode.instruction, flush=True)
    notice(
        f"Serving at {episode.site.base_url}. {one_line(episode.briefing, 1000)} "
        "The clock is running. Press Enter or Ctrl-C when you are done."
    )


async def _serve_mcp(plan: Plan, address: Address | None) -> int:
    """Serve on `address`, or on the standard streams. All that is meant for people goes to standard error."""
    from contractbench.agents.external.mcp_server import offer_on_http, offer_on_streams
    from contractbench.serve.mcp_run import McpRun

    with PlanProgress.locking(plan) as tally, signals_caught() as caught:
        run = McpRun(tally, _print_episode)
        await run.resume()
        tally.store.expect(plan.slots())
        notice(f"{plan.size - tally.scored} of {plan.size} episodes to play, into {tally.store.folder}.")
        try:
            if address is None:
                await first_of(offer_on_streams(run, input_lines()), caught.wait())
            else:
                async with offer_on_http(run, address) as access:
                    print(json.dumps(access.client_configuration), flush=True)
                    notice(f"Serving at {access.url} to clients with the secret above. Ctrl-C ends it.")
                    await caught.wait()
                    await run.close()  # While a call in progress can still be answered.
        finally:
            await run.close()
    _say(f"{tally.scored} of {plan.size} scored, {tally.passed} passed, {tally.errors} errored.")
    if caught.is_set() and tally.scored + tally.errors < plan.size:
        return EXIT_INTERRUPTED
    return EXIT_FAILED if tally.errors else 0


def _print_episode(record: Record) -> None:
    verdict = record.error if record.reward is None else f"{record.label}, reward {record.reward:g}"
    _say(f"{record.task_id} run {record.run_id}: {verdict}")


def _say(text: str) -> None:
    with suppress(OSError):  # A client that has gone may have taken our standard error with it.
        stderr.print(safe(text), soft_wrap=True)
