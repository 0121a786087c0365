import pytest

from contractbench.diagnosis import diagnose
from contractbench.diagnosis.damage import compare_characters
from contractbench.diagnosis.labels import Cause
from contractbench.diagnosis.remedies import REMEDIES

ID = "1234567890123456789"


@pytest.mark.parametrize(
    ("expected", "received", "cause", "words"),
    [
        (ID, "1234567890123456800", Cause.RETYPED, "rounded"),
        (ID, "1234567890123456768", Cause.RETYPED, "rounded"),
        (ID, "1.2345678901234568e+18", Cause.RETYPED, "rounded"),
        (ID, "1234567890123456788", Cause.CHARS_CHANGED, "changed"),
        ("k3j5h\r\nx9w2q", "k3j5h\nx9w2q", Cause.WHITESPACE, "line ends"),
        ("k3j5hx9w2q  ", "k3j5hx9w2q", Cause.WHITESPACE, "trimmed"),
        ("k3j5h\tx9w2q", "k3j5h x9w2q", Cause.WHITESPACE, "between its words"),
        ("k3j5h-é-x9w2q", "k3j5h-Ã©-x9w2q", Cause.NORMALISED, "outside ASCII"),
        ("k3j5h-日本-x9w2q", "k3j5h-??-x9w2q", Cause.NORMALISED, "outside ASCII"),
        ("k3j5hx9w2q日本", "k3j5hx9w2q", Cause.CUT, "cut"),
        ("k3j5h\\nx9w2q", "k3j5h\nx9w2q", Cause.BACKSLASH_ESCAPE, "read as an escape"),
        ("k3j5h\tx9w2q", "k3j5h\\tx9w2q", Cause.BACKSLASH_ESCAPE, "left in"),
    ],
)
def test_the_cause_is_named_and_the_label_stays(expected, received, cause, words):
    finding = diagnose(received, [expected])
    assert (finding.cause, finding.label) == (cause, compare_characters(received, [expected]).label)
    assert words in finding.explanation and f"offset {finding.offset}" in finding.explanation


def test_every_cause_has_a_remedy():
    assert set(REMEDIES) == set(Cause)
