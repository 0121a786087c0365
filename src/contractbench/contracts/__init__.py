"""The parts that tasks are written with. Nothing here does I/O."""

from contractbench.contracts.anchors import Anchor
from contractbench.contracts.artifacts import Artifact, Issued, Token, Window
from contractbench.contracts.deliverables import Deliverable, File, JsonFile
from contractbench.contracts.dials import YEAR, count, hardening, payload, seconds, ttl
from contractbench.contracts.embargoes import Embargo
from contractbench.contracts.joint import require_jointly
from contractbench.contracts.labels import Axis, Cause, Label, Tier
from contractbench.contracts.refusals import Refusal, Refusals, Refuse, not_found, refusal, regardless
from contractbench.contracts.request import Request
from contractbench.contracts.response import Json, Response, notice, same_json
from contractbench.contracts.routes import Reply, Slow, Tool, delete, get, patch, post, put, route, tool
from contractbench.contracts.seeds import Draw, hexadecimal, hmac_sha256, sha256, urlsafe
from contractbench.contracts.sent import Fields, Place, Sent
from contractbench.contracts.signed_urls import SignedUrls
from contractbench.contracts.steps import Steps
from contractbench.contracts.task import Task, best

__all__ = [
    "YEAR", "Anchor", "Artifact", "Axis", "Cause", "Deliverable", "Draw", "Embargo", "Fields", "File",
    "Issued", "Json", "JsonFile", "Label", "Place", "Refusal", "Refusals", "Refuse", "Reply", "Request",
    "Response", "Sent", "SignedUrls", "Slow", "Steps", "Task", "Tier", "Token", "Tool", "Window", "best",
    "count", "delete", "get", "hardening", "hexadecimal", "hmac_sha256", "not_found", "notice", "patch",
    "payload", "post", "put", "refusal", "regardless", "require_jointly", "route", "same_json", "seconds",
    "sha256", "tool", "ttl", "urlsafe",
]  # fmt: skip
