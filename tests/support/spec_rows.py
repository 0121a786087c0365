"""The row of a rules table that an answer matches."""


def row(answer):
    """Its status, `error` code, and label (or "notice")."""
    status, label = answer.outcome
    return status, answer["error"], label


def altered(value):
    """A recognisable copy, with one character changed."""
    at = len(value) // 2
    return value[:at] + ("0" if value[at] != "0" else "1") + value[at + 1 :]


def anchor_of(api, first, last):
    """A slice of the seed as the instruction shows it."""
    return seed_of(api)[first - 1 : last]


def seed_of(api):
    return max((line for line in api.instruction.splitlines() if line.isalnum()), key=len)
