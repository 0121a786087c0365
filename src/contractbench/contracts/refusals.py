"""Refusals: the one way in which a broken rule becomes a response and a labelled violation."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal, TypedDict

from contractbench.contracts.response import Response, parse_json
from contractbench.diagnosis.labels import Cause, Label
from contractbench.diagnosis.log import Evidence, Violation


@dataclass(frozen=True, slots=True)
class Refuse:
    """The status, body and label of a refusal. Unset fields keep the broken rule's defaults."""

    status: int | None = None
    error: str | None = None
    """The `error` code in the body. By default it is the rule's label in lower case."""
    label: Label | None = None
    detail: str | None = None
    extra: Mapping[str, object] = field(default_factory=dict)
    """More fields for the body."""

    def over(self, default: "Refuse") -> "Refuse":
        """This refusal, with its unset fields taken from `default`."""
        return Refuse(
            self.status or default.status,
            self.error or default.error,
            self.label or default.label,
            self.detail or default.detail,
            {**default.extra, **self.extra},
        )


class Refusals(TypedDict, total=False):
    """Overrides of the default refusals, by how the check failed. Each is a status or a `Refuse`."""

    unissued: int | Refuse
    """Nothing has been issued yet, so the request is out of order. Artifacts check it only if it is set."""
    absent: int | Refuse
    wrong: int | Refuse
    revoked: int | Refuse
    expired: int | Refuse


BreachKind = Literal["unissued", "absent", "wrong", "revoked", "expired"]

_DEFAULTS: dict[BreachKind, Refuse] = {
    "unissued": Refuse(403, "missing_constraint", Label.MISSING_CONSTRAINT),
    "absent": Refuse(403, "missing_constraint", Label.MISSING_CONSTRAINT),
    "wrong": Refuse(403, "wrong_value", Label.WRONG_VALUE),
    "revoked": Refuse(403, "wrong_value", Label.EXPIRED_BEFORE_USE),
    "expired": Refuse(410, "expired_before_use", Label.EXPIRED_BEFORE_USE),
}


def resolve(breach: BreachKind, *layers: Refusals) -> Refuse:
    """The refusal for a breach, where later layers override earlier ones."""
    answer = _DEFAULTS[breach]
    for layer in layers:
        if (override := layer.get(breach)) is not None:
            answer = as_refuse(override).over(answer)
    return answer


def as_refuse(answer: int | Refuse) -> Refuse:
    return Refuse(answer) if isinstance(answer, int) else answer


class Refusal(Exception):
    """Ends a handler. Without a violation it is logged as a notice."""

    def __init__(self, response: Response, violation: Violation | None = None, final: bool = False) -> None:
        self.response = response
        self.violation = violation
        self.final = final
        """Whether the violation did harm that can't be undone."""


def refusal(
    answer: Refuse,
    subject: str,
    cause: Cause,
    detail: str,
    *,
    label: Label | None = None,
    evidence: Evidence | None = None,
    explanation: str = "",
) -> Refusal:
    """A labelled refusal. The agent sees `detail`, so it must hold no part of an expected value.

    `label` is the diagnosed label. It is only logged: in the response it would show how close a guess was.
    """
    stated = answer.label or Label.OTHER
    if answer.detail and " " not in answer.detail:
        # A one-word detail is a code for clients to match, so the log keeps the full sentence.
        explanation = explanation or detail
    detail = answer.detail or detail
    body = {"error": answer.error or stated.lower(), "detail": detail, **answer.extra}
    violation = Violation(
        label=label or stated,
        subject=subject,
        cause=cause,
        detail=detail,
        evidence=evidence or Evidence(),
        explanation=explanation or detail,
    )
    return Refusal(Response.json(body, answer.status or 403), violation)


@contextmanager
def regardless(response: Response) -> Iterator[None]:
    """Log a check that fails inside, but send `response` anyway. For a request that has taken effect."""
    try:
        yield
    except Refusal as refused:
        raise Refusal(response, refused.violation) from None


@contextmanager
def irreversible(response: Response) -> Iterator[None]:
    """Like `regardless`, for an effect that can't be undone. No later request recovers from it."""
    try:
        yield
    except Refusal as refused:
        raise Refusal(response, refused.violation, final=True) from None


def not_found(detail: str = "Not Found") -> Refusal:
    """A 404 that is not a violation."""
    return Refusal(Response.json({"error": "not_found", "detail": detail}, 404))


def require_jointly(checks: Mapping[str, Callable[[], object]]) -> None:
    """Run every check, and refuse with the names of all that fail.

    One violation is logged: that of the first missing value, or else of the first failure.
    """
    failures = {}
    for name, check in checks.items():
        try:
            check()
        except Refusal as refused:
            if refused.violation is None:
                raise
            failures[name] = refused.response, refused.violation
    if failures:
        response, violation = min(failures.values(), key=lambda each: each[1].cause is not Cause.ABSENT)
        detail = {"detail": f"Missing or wrong: {', '.join(failures)}."}
        body = Response.json(parse_json(response.body) | detail).body
        raise Refusal(replace(response, body=body), violation.model_copy(update=detail))
