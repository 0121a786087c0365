"""Audit reports made to order."""

import random
import string

from contractbench.audit.report import AuditedFile, AuditReport, Breach
from contractbench.diagnosis import diagnose
from contractbench.diagnosis.labels import Blame, Cause, Label

FORMATS = ["table", "json", "html", "junit"]
NASTY = '</script><img src=x onerror="window.owned=1">]]><!-- [bold]&x; \x1b[2J\x00\u202e\ud800\uffff\nforged'
WHERE = {"subject": "access_token", "place": "line 9", "source": "line 4", "tool": "http_get"}
EARLY = Breach(Label.RATE_LIMITED, Cause.EARLY, None, explanation="It came 28 s early.", **WHERE)


def token(length, seed=0):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length))


def damaged(expected, received, **fields):
    """With the explanation that a real diagnosis gives."""
    found = diagnose(received, [expected])
    fields = WHERE | {"explanation": found.explanation, "expected": expected, "received": received} | fields
    return Breach(found.label, found.cause, Blame.MODEL, **fields)


def late(value, **fields):
    fields = WHERE | {"explanation": "It came 12 s late.", "expected": value, "received": value} | fields
    return Breach(Label.EXPIRED_BEFORE_USE, Cause.EXPIRED, None, **fields)


def trace(path="a.jsonl", *breaches, **fields):
    fields = {"format": "chat", "conversations": 1, "calls": 5, "uses": 3} | fields
    return AuditedFile(path, breaches=list(breaches), **fields)


def report_of(*breaches):
    return AuditReport([trace("a.jsonl", *breaches)])


def nasty_report():
    texts = dict.fromkeys(["subject", "tool", "conversation", "explanation", "place", "source"], NASTY)
    value = token(400)
    breaches = [
        damaged(value, f"{value[:9]}\x1b\x00\u202e\ud800]]>{value[9:]}", **texts),
        late(value + NASTY),
    ]
    files = [trace(NASTY, *breaches, unchecked=[NASTY]), AuditedFile(NASTY, problem=NASTY), trace(NASTY)]
    return AuditReport(files, [NASTY])
