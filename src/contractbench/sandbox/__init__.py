"""Where an agent's commands run, and the clock that they see."""

from contractbench.sandbox.choice import Checkup, check_machine, choose_backend, choose_clock
from contractbench.sandbox.http import HttpConnection
from contractbench.sandbox.interface import Backend, CommandResult, Limits, Sandbox
from contractbench.sandbox.opening import open_sandbox

__all__ = [
    "Backend",
    "Checkup",
    "CommandResult",
    "HttpConnection",
    "Limits",
    "Sandbox",
    "check_machine",
    "choose_backend",
    "choose_clock",
    "open_sandbox",
]
