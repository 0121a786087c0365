"""`contractbench doctor`."""

import asyncio
import os
import platform
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec

from rich.text import Text

from contractbench.agents import AgentOptions, load_environment, resolve_agent
from contractbench.agents.llm.providers.catalog import PROVIDERS
from contractbench.cli.console import safe, stdout, table
from contractbench.cli.constants import EXIT_FAILED
from contractbench.cli.flags import ModelFlags, Several
from contractbench.episode.configuration import AgentConfig
from contractbench.episode.spec import EpisodeSpec, configure
from contractbench.errors import UsageError
from contractbench.origin import install_command
from contractbench.packs import load_pack, pack_names
from contractbench.runs.plan import Job
from contractbench.runs.worker import Player
from contractbench.sandbox import Checkup, check_machine
from contractbench.version import __version__

_EXTRAS = {
    "azure": "msal",
    "bedrock": "boto3",
    "browser": "playwright",
    "inspect": "inspect_ai",
    "mcp": "mcp",
    "ray": "ray",
}
_RETRIES = 2


def doctor(*, agent: Several = (), model: ModelFlags | None = None) -> int:
    """Check the sandboxes, the clock, the packs and the keys, and play one episode.

    Exits with 1 if that episode, a pack or a model fails. Anything else only limits what can be run.

    Parameters
    ----------
    agent
        Models to send one small request each, which tests the key, the name and tool calling. Without
        this, no provider is contacted.
    """
    options = (model or ModelFlags()).options()
    if options != AgentOptions() and not agent:
        raise UsageError("The flags for models need --agent, to say which model to try.")
    stdout.print(f"ContractBench {__version__}, Python {platform.python_version()}, {platform.platform()}\n")
    optional = [*check_machine(), _keys(), *_extras()]
    required = [*_packs(), _episode(), *(_model(name, options) for name in agent)]
    rows = table("", "Check", "Finding")
    for checkup in (*optional, *required):
        lack = Text("failed", "bold red") if checkup in required else Text("no", "yellow")
        finding = safe(checkup.detail) + safe(f"\n{checkup.advice}" if checkup.advice else "", "dim")
        rows.add_row(Text("ok", "green") if checkup.ok else lack, safe(checkup.name), finding)
    stdout.print(rows)
    return 0 if all(checkup.ok for checkup in required) else EXIT_FAILED


def _keys() -> Checkup:
    try:
        load_environment()
    except UsageError as error:
        return Checkup("API keys", False, str(error))
    names = {name for provider in PROVIDERS.values() for name in provider.key_variables}
    if found := sorted(name for name in names if os.environ.get(name)):
        return Checkup("API keys", True, f"set: {', '.join(found)}")
    return Checkup("API keys", False, "none is set", "Hosted models need one: see `contractbench models`.")


def _model(argument: str, options: AgentOptions) -> Checkup:
    from contractbench.agents.llm.agent import ModelAgent
    from contractbench.agents.llm.trial import try_model

    try:
        retries = min(options.provider_retries, _RETRIES)
        agent = resolve_agent(argument, replace(options, provider_retries=retries))
    except UsageError as error:
        return Checkup("the model", False, str(error))
    if not isinstance(agent, ModelAgent):
        return Checkup(agent.name, False, "it is not a model", "Try it with `contractbench run` on one task.")
    return asyncio.run(try_model(agent))


def _extras() -> Iterator[Checkup]:
    for extra, module in _EXTRAS.items():
        if find_spec(module):
            yield Checkup(f"extra {extra}", True, "installed")
        else:
            yield Checkup(f"extra {extra}", False, "not installed", f"Run: {install_command(extra)}")


def _packs() -> Iterator[Checkup]:
    for name in pack_names():
        try:
            pack = load_pack(name)
            yield Checkup(f"pack {name}", True, f"version {pack.manifest.version}, tasks: {len(pack.tasks)}")
        except UsageError as error:
            yield Checkup(f"pack {name}", False, str(error))


def _episode() -> Checkup:
    try:
        task = load_pack("core").task("scheduled-maintenance")
        configuration = configure([task], AgentConfig(), {}, trusted=True, containers=False)
        job = Job(EpisodeSpec.single(task, 0, configuration), "oracle", AgentOptions())
    except UsageError as error:
        return Checkup("an episode", False, str(error))
    played = asyncio.run(Player().play(0, job))
    if (record := played.record) is None:
        return Checkup("an episode", False, str(played.refusal))
    if not record.strict:
        return Checkup("an episode", False, f"the reference solution failed: {record.error or record.label}")
    how = f"in {record.real_seconds:.2f} s ({record.sandbox} sandbox, {record.clock} clock)"
    return Checkup("an episode", True, f"the reference solution passed {task.name} {how}")
