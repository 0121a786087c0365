"""Several checks that are answered with one refusal."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from contractbench.contracts.labels import Cause
from contractbench.contracts.refusals import Refusal
from contractbench.contracts.response import Response, parse_json


def require_jointly(checks: Mapping[str, Callable[[], object]]) -> None:
    """Make every check, and name all that fail. The violation is the first absence, or else the first."""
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
