"""What the agent is shown of a command."""

import codecs
from dataclasses import dataclass, field

from contractbench.sandbox.guest.frames import MAX_PAYLOAD, STRETCHES_PER_COMMAND
from contractbench.sandbox.interface import CommandResult, Limits

# Tabs, line ends and the escape that starts a colour are text.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), 127) if chr(code) not in "\t\n\r\x1b"}


def bytes_to_keep(limits: Limits) -> int:
    """Enough for the characters shown, at four bytes each."""
    return min(4 * limits.output_chars, MAX_PAYLOAD)


def describe_breach(limit: str, limits: Limits) -> str:
    what = {
        "processes": f"{limits.processes:,} processes and threads",
        "memory_bytes": f"{_size(limits.memory_bytes)} of memory",
        "file_bytes": f"{_size(limits.file_bytes)} of files",
    }.get(limit, "resources")
    return f"The sandbox passed its limit of {what}, so all of its processes were ended."


def describe_cpu_limit(limits: Limits) -> str:
    seconds = limits.command_seconds
    return (
        f"{seconds:g} s of real CPU time between waits, or {seconds * STRETCHES_PER_COMMAND:g} s altogether"
    )


def describe_cpu_breach(limits: Limits, rules: int, *, by_command: bool) -> str:
    if rules >= 2:
        return (
            f"{'The command' if by_command else 'A background job'} was ended at its limit of "
            f"{describe_cpu_limit(limits)}. The clock stands still while anything computes, "
            "so wait with sleep."
        )
    if by_command:
        return describe_real_time_breach(limits)
    return (
        "Background processes kept the sandbox busy between commands for "
        f"{limits.command_seconds:g} real seconds, so they were ended."
    )


def describe_real_time_breach(limits: Limits) -> str:
    """On rules 1, this is all that is said of a command that would not end."""
    return f"The command was ended at its limit of {limits.command_seconds:g} real seconds."


def _size(count: int) -> str:
    return f"{count / (1 << 30):g} GiB" if count >= 1 << 30 else f"{count / (1 << 20):g} MiB"


@dataclass(slots=True)
class CommandTranscript:
    """Collects a command's output, and notes on what has happened since the last command."""

    output: bytes = b""
    written: int = 0
    status: int | None = None
    ended_by_us: bool = False
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def end(self, reason: str) -> None:
        self.ended_by_us = True
        self.note(reason)

    def result(self, limits: Limits) -> CommandResult:
        whole = self.written <= len(self.output)
        decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        text = decoder.decode(self.output, final=whole).translate(_CONTROLS)
        cut = not whole or len(text) > limits.output_chars
        text = text[: limits.output_chars]
        notes = self.notes.copy()
        if cut:
            notes.insert(
                0, f"Output cut: the first {len(text):,} characters of {self.written:,} bytes are shown."
            )
        exit_code = None if self.ended_by_us else self.status
        if exit_code:
            notes.append(f"Exit status {exit_code}")
        if notes and text and not text.endswith("\n"):
            text += "\n"
        return CommandResult(text + "\n".join(f"[{note}]" for note in notes), exit_code, cut)
