"""Checks which back ends and clocks work here, before a run spends any money."""

import logging
import shutil
import subprocess
import time
from dataclasses import dataclass
from functools import cache

from contractbench.contracts.clock import ClockKind
from contractbench.errors import UsageError, unknown
from contractbench.portability import USE_WSL, WINDOWS, refuse_on_windows
from contractbench.sandbox.backends import bwrap, docker
from contractbench.sandbox.backends.launch import failure_reason
from contractbench.sandbox.guest import frames
from contractbench.sandbox.interface import Backend, Limits
from contractbench.sandbox.opening import LAUNCHERS, SECONDS_TO_START, setup_frames, why_no_virtual_clock

_ADVICE = {
    Backend.BWRAP: bwrap.ADVICE,
    Backend.DOCKER: docker.ADVICE,
    Backend.LOCAL: "Install bash and a complete Python 3.",
}
_NO_SHELL = "With --surface http, most tasks need no sandbox."
_TRIAL = [(frames.RUN, 0, b"cat </dev/null"), (frames.RESUME, 1, b""), (frames.HOLD, 0, b"")]


@dataclass(frozen=True, slots=True)
class Checkup:
    """The result of one check of this machine. `advice` is empty when it is ok."""

    name: str
    ok: bool
    detail: str
    advice: str = ""


def choose_backend(requested: str, *, trusted: bool, containers: bool = True) -> Backend:
    """The back end for "auto" or a name. "auto" falls back to no isolation only for `trusted` commands."""
    refuse_on_windows("A task that needs a shell", _NO_SHELL)
    if requested != "auto":
        if requested not in list(Backend):
            raise unknown("sandbox", requested, ["auto", *map(str, Backend)])
        if not (checkup := _check(Backend(requested))).ok:
            raise UsageError(
                f"The {requested} sandbox does not work here: {checkup.detail}. {checkup.advice}"
            )
        return Backend(requested)
    candidates = [Backend.BWRAP, Backend.DOCKER] if containers else [Backend.BWRAP]
    for backend in candidates:
        if _check(backend).ok:
            return backend
    if trusted:
        _notice("No sandbox is available, so commands run without isolation. See `contractbench doctor`.")
        return choose_backend(Backend.LOCAL, trusted=True)
    findings = "".join(
        f"\n  {checkup.name}: {checkup.detail}. {checkup.advice}" for checkup in map(_check, candidates)
    )
    raise UsageError(
        f"A model's commands need a sandbox, and none works here.{findings}\n{_NO_SHELL}\n"
        "To let the model run commands as you, with no isolation, pass --sandbox local."
    )


def choose_clock(requested: ClockKind, backend: Backend) -> ClockKind:
    """The clock asked for, or the wall clock, with a notice, where the virtual one is not available."""
    if requested is ClockKind.VIRTUAL and (reason := why_no_virtual_clock(backend)):
        _notice(f"Using the wall clock, as the virtual one is not available: {reason}.")
        return ClockKind.WALL
    return requested


def check_machine() -> list[Checkup]:
    """What works on this machine. Builds no container image."""
    if WINDOWS:
        return [Checkup("a shell", False, "no sandbox works on Windows", f"{USE_WSL} {_NO_SHELL}")]
    reason = why_no_virtual_clock(Backend.BWRAP)
    advice = "Install a C compiler or use --sandbox docker; until then, waits take real time."
    checkups = [_check(Backend.BWRAP), _check_engine(), _check(Backend.LOCAL)]
    checkups.append(
        Checkup("virtual clock", not reason, reason or "the shim is compiled", advice if reason else "")
    )
    for tool in ("bash", "curl", "git"):
        path = shutil.which(tool)
        checkups.append(Checkup(tool, bool(path), path or "not found", "" if path else f"Install {tool}."))
    return checkups


@cache
def _notice(text: str) -> None:
    """Log a warning once, however many episodes cause it."""
    logging.getLogger("contractbench").warning(text)


def _check_engine() -> Checkup:
    try:
        return Checkup(Backend.DOCKER.value, True, f"{docker.engine(docker.Settings.read())[0]} answers")
    except UsageError as error:
        return Checkup(Backend.DOCKER.value, False, str(error), docker.ADVICE)


def _trial_problem(answers: bytes) -> str:
    """Why the trial command failed in a guest that did start. Empty if it succeeded."""
    received = frames.Decoder(frames.MAX_PAYLOAD).feed(answers)
    if (frames.EXITED, 0, b"") in received:
        return ""
    output = b"".join(payload for kind, _, payload in received if kind == frames.OUTPUT)
    return f"it can't run a command ({output.decode(errors='replace').strip() or 'no output'})"


def _check(backend: Backend) -> Checkup:
    return _check_once(backend, docker.Settings.read() if backend is Backend.DOCKER else None)


@cache
def _check_once(backend: Backend, _settings: docker.Settings | None) -> Checkup:
    """Start a guest as an episode would and have it run a command. It exits at the end of its input."""
    clock = ClockKind.WALL if why_no_virtual_clock(backend) else ClockKind.VIRTUAL
    try:
        launch = LAUNCHERS[backend](clock, Limits())
        sent = [*setup_frames(launch, clock, time.time(), Limits()), *_TRIAL]
        done = subprocess.run(
            launch.argv,
            input=b"".join(frames.pack(*frame) for frame in sent),
            env=launch.launcher_environment,
            capture_output=True,
            timeout=SECONDS_TO_START,
            start_new_session=True,  # Ctrl-C would end bubblewrap and leave its child waiting
        )
    except FileNotFoundError:
        problem = "it is not installed"
    except subprocess.TimeoutExpired:
        problem = f"it did not start in {SECONDS_TO_START} seconds"
    except (OSError, UsageError) as error:
        problem = str(error)
    else:
        if done.returncode == 0 and done.stdout.startswith(bytes([frames.READY])):
            if problem := _trial_problem(done.stdout):
                return Checkup(backend.value, False, problem, _ADVICE[Backend.LOCAL])
            return Checkup(
                backend.value, True, "works, with no isolation" if backend is Backend.LOCAL else "works"
            )
        reason = failure_reason(done.stderr.decode(errors="replace"))
        problem = f"exit status {done.returncode}: {reason}".removesuffix(": ")
    return Checkup(backend.value, False, problem.rstrip("."), _ADVICE[backend])
