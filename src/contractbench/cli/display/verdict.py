"""What `show` prints above and below the timeline."""

from collections.abc import Iterator

from rich.text import Text

from contractbench.cli.console import safe
from contractbench.cli.display.wording import title, wrapped
from contractbench.diagnosis.log import Action
from contractbench.diagnosis.remedies import REMEDIES
from contractbench.diagnosis.wording import counted
from contractbench.episode.configuration import spell_dial
from contractbench.results.reader import StoredEpisode
from contractbench.results.record import Record

_INDENT = 11


def heading(record: Record) -> Iterator[Text]:
    yield safe(f"{record.task_id}, played by {record.agent}", "bold")
    clock = f"{record.clock} clock{'' if record.clock_exact else ' (inexact)'}"
    facts = [f"{record.pack} {record.pack_version}", f"run {record.run_id}", f"seed {record.seed}", clock]
    configuration = record.configuration
    settings = configuration.dials | configuration.tool_faults.model_dump(exclude_defaults=True)
    yield safe(
        ", ".join([*facts, *(f"{name}={spell_dial(value)}" for name, value in settings.items())]), "dim"
    )
    yield Text()


def verdict(stored: StoredEpisode) -> Iterator[Text]:
    record = stored.record
    if record.reward is None:
        yield safe("ERROR: not scored", "bold yellow")
        yield _field("Cause", record.error or "unknown")
    else:
        yield _outcome(record, record.reward)
        if not record.success:
            yield _field("Label", title(record.decisive) if record.decisive else str(record.label))
            yield _field("Why", record.headline)
        files = [f"{name} ({len(content):,} bytes)" for name, content in stored.outputs.items()]
        yield _field("Saved", ", ".join(files) or "no file")
    if record.success and record.stop_reason.ending:
        yield _field("Stopped", record.stop_reason.ending)
    if record.carriage:
        yield _field("Carried", ", ".join(f"{subject} {how}" for subject, how in record.carriage.items()))
    if record.tokens.input is not None and record.tokens.output is not None:
        cost = "" if record.cost is None else f", ${record.cost:.4f}"
        yield _field("Tokens", f"{record.tokens.input:,} in, {record.tokens.output:,} out{cost}")
    for note in stored.trace.notes:
        yield _field("Note", note)


def remedies(stored: StoredEpisode, width: int) -> Iterator[Text]:
    """What to do about each cause that was shown, the decisive one first."""
    logged = [event.violation for event in stored.events if isinstance(event, Action)]
    failures = [stored.record.decisive, *stored.record.failure_labels, *logged]
    for cause in dict.fromkeys(each.cause for each in failures if each):
        lines = wrapped(f"{cause}: {REMEDIES[cause]}", max(width - _INDENT, 40))
        yield _field("Remedy", "\n".join(lines))


def _outcome(record: Record, reward: float) -> Text:
    word, colour = (
        ("PASSED", "green") if record.success else ("PARTIAL", "yellow") if reward else ("FAILED", "red")
    )
    facts = f"reward {reward:g}, {counted(len(record.failure_labels), 'violation')}"
    if record.virtual_seconds is not None and record.time_limit is not None:
        facts += f", {record.virtual_seconds:.1f} s of {record.time_limit:g} s"
    return Text.assemble((word, f"bold {colour}"), f": {facts}")


def _field(name: str, text: str) -> Text:
    return Text.assemble((f"  {name:<9}", "dim"), safe(text.replace("\n", "\n" + " " * _INDENT)))
