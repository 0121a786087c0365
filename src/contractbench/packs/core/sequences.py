"""Numbered requests, for the tasks whose sessions count them."""

from dataclasses import replace
from typing import Unpack

from contractbench.contracts import Label, Refusals, Refuse, Request


def conflict(status: int) -> Refuse:
    """The refusal for a nonce or a sequence number that is not the current one."""
    return Refuse(status, "version_conflict", Label.VERSION_CONFLICT)


def require_sequence(request: Request, expected: int, status: int, **refusals: Unpack[Refusals]) -> None:
    """Another number in `X-Request-Sequence` is a conflict; `refusals` are for no number at all."""
    sent = request.header("X-Request-Sequence")
    replace(sent, value=sent.require_integer(**refusals)).require(expected, wrong=conflict(status))
