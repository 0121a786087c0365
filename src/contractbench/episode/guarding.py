"""A `Guard` around an episode's tools, and what the log needs to know of its work."""

from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from typing import NamedTuple

from contractbench.contracts.response import Json
from contractbench.diagnosis.attribution import is_cut
from contractbench.diagnosis.handles import has_options
from contractbench.diagnosis.labels import Blame, Cause, Label
from contractbench.diagnosis.log import Violation
from contractbench.diagnosis.search import flattened
from contractbench.episode.configuration import ToolFaults
from contractbench.episode.spec import EpisodeSpec
from contractbench.episode.surfaces.interface import Surface
from contractbench.errors import GuardError
from contractbench.guard.guard import Guard
from contractbench.guard.handles import DIGITS, HandleOptions, lookalikes
from contractbench.guard.stops import BadOptions, DamagedCopy, Expired, UnknownHandle

_MISCOPIED, _MADE_UP = (Label.MUTATED_TOKEN, Cause.CHARS_CHANGED), (Label.WRONG_VALUE, Cause.FABRICATED)


class CallRefusal(NamedTuple):
    reason: str
    violation: Violation | None = None
    prevented: Violation | None = None


def seeded_guard(seed: int, clock: Callable[[], float]) -> Guard:
    # Handles come from a keyed hash, so they tell no more of the seed than the task's own values do.
    return Guard(seed=f"episode {seed}", clock=clock)


class EpisodeGuard:
    def __init__(self, spec: EpisodeSpec, surface: Surface) -> None:
        self._guard = seeded_guard(spec.seed, lambda: surface.site.epoch + surface.now)
        self.briefing = self._guard.briefing
        self._surface = surface
        # A framework or a planted fault may have spoilt a handle on its way to the model, or back.
        indirect = spec.configuration.conduct.external or spec.configuration.tool_faults != ToolFaults()
        self._miscopier = Blame.UNKNOWN if indirect else Blame.MODEL
        self._known: set[str] = set()
        self._unlogged: dict[str, str] = {}

    def shield(self, text: str) -> str:
        self.notice(shielded := self._guard.shield(text))
        return shielded

    def restore(self, tool: str, written: Json, delivered: Json) -> Json | CallRefusal:
        """What the tool layer delivered, with values for handles, if the tool can be run with that."""
        try:
            restored = self._guard.restore(delivered, shell=tool == "bash")
        except GuardError as error:
            stop = error
        else:
            self.notice(flattened([written, delivered]))
            if (objection := self._surface.objection(tool, restored)) is None:
                return restored
            stop = GuardError(self.shield(objection))
        return CallRefusal(str(stop), prevented=self._broken(stop, cut=is_cut(written, delivered)))

    def new_handles(self) -> dict[str, str] | None:
        """What each handle stands for, with any options, that has come up since this was last called."""
        handles, self._unlogged = self._unlogged, {}
        return handles or None

    def notice(self, text: str) -> None:
        """Have the log say what the handles in this text stand for."""
        for handle in lookalikes(text):
            with suppress(GuardError):
                if (written := text[handle.start() : HandleOptions.after(handle).end]) not in self._known:
                    timeless = f"{written[:-1]},expired]" if has_options(written) else f"{written}[expired]"
                    self._unlogged[written] = self._guard.restore(timeless, shell=False)
                    self._known.add(written)

    def _broken(self, stop: GuardError, *, cut: bool) -> Violation | None:
        """The rule that a stopped call would have broken. None if, say, it only asked to see a value."""
        reason, blame = str(stop), None
        if isinstance(stop, Expired):
            label, cause = Label.EXPIRED_BEFORE_USE, Cause.EXPIRED
        elif cut:
            label, cause, blame = Label.TOOL_INPUT_TOO_LONG, Cause.CUT, Blame.TOOL_LAYER
        elif isinstance(stop, UnknownHandle):
            numbers = (each.partition("[")[0][-DIGITS:] for each in self._known)
            label, cause = _MISCOPIED if get_close_matches(stop.handle[-DIGITS:], numbers) else _MADE_UP
            blame = self._miscopier if cause is Cause.CHARS_CHANGED else None
        elif isinstance(stop, BadOptions):
            label, cause = Label.WRONG_VALUE, Cause.MALFORMED
        elif isinstance(stop, DamagedCopy):
            cause, blame = stop.cause, self._miscopier
            label = Label.TRUNCATED if cause in (Cause.CUT, Cause.ELIDED) else Label.MUTATED_TOKEN
        else:
            return None
        opening = "The tool layer cut a call short. " if blame is Blame.TOOL_LAYER else ""
        explanation = f"{opening}The guard stopped the call, and no later one got through. It said: {reason}"
        return Violation(
            label=label, subject="tool_call", cause=cause, detail=reason, explanation=explanation, blame=blame
        )
