"""One call in its conversation, and what the checks make of it."""

from typing import NamedTuple

from contractbench.audit.checks.calls import Call, Field
from contractbench.audit.checks.shown import ShownValues, Sighting
from contractbench.audit.conversation import Conversation
from contractbench.audit.report import Breach
from contractbench.diagnosis.damage import Finding
from contractbench.diagnosis.foreign.opaque import Opaque
from contractbench.diagnosis.labels import Blame, Cause, Label


class Use(NamedTuple):
    """A value in a call that had been shown just so."""

    field: Field
    found: Opaque
    sightings: list[Sighting]


class Suspect(NamedTuple):
    """Damage, unless the call's answer says otherwise."""

    breach: Breach
    sure: bool
    """If not, it counts only where the call was refused and nothing else explains that."""
    silent: bool = False
    """Whether it does its harm when the server accepts it."""


class CallContext(NamedTuple):
    conversation: Conversation
    shown: ShownValues
    answered: dict[int, Call]
    """The call that each result answers, by the result's index."""
    call: Call

    @property
    def model_input(self) -> list[tuple[int, int]] | None:
        return self.conversation.transcript.messages[self.call.written.reply].model_input

    def place(self, message: int) -> str:
        return self.conversation.places[message]

    def was_sent(self, message: int) -> bool:
        """Whether a message was among those that the model had when it wrote the call."""
        return self.model_input is None or any(start <= message < end for start, end in self.model_input)

    def breach(
        self,
        kind: tuple[Label, Cause],
        blame: Blame | None,
        subject: str,
        explanation: str,
        source: int,
        values: tuple[str | None, str | None] = (None, None),
    ) -> Breach:
        written, name = self.call.written, self.conversation.name
        places = self.place(written.reply), self.place(source)
        return Breach(*kind, blame, subject, explanation, *places, written.tool, *values, name)

    def damage(
        self, finding: Finding, received: str, sightings: list[Sighting], why: tuple[Blame, str]
    ) -> Breach:
        source = sightings[-1]
        subject = next((each for each in sightings if each.found.name), source).subject
        kind, explanation = (finding.label, finding.cause), f"{finding.explanation} {why[1]}"
        return self.breach(kind, why[0], subject, explanation, source.message, (finding.expected, received))
