"""A session of the PKCE flow, and the headers that tie a request to it."""

from dataclasses import dataclass, field

from contractbench.contracts import Json, Refusals, Request, hmac_sha256, sha256
from contractbench.packs.core.auth.nonces import Nonces
from contractbench.packs.core.sequences import conflict, require_sequence

BASIC, ELEVATED = SCOPES = ("read:basic", "read:elevated")
HEADER: Refusals = {"absent": 403, "wrong": 403}


@dataclass(eq=False)
class Session:
    number: int
    verifier: str
    nonces: Nonces
    scopes: frozenset[str] = frozenset({BASIC})
    key: str = ""
    sequence: int = 1
    refreshes: int = 0
    proofs: dict[int, str] = field(default_factory=dict)
    """The access proof of each resource read."""
    challenged: bool = False
    completion: Json | None = None

    @property
    def scope(self) -> str:
        return " ".join(sorted(self.scopes))

    def advance(self) -> Json:
        self.sequence += 1
        return {"session_nonce": self.nonces.issue()}

    def require_sequence(self, request: Request) -> None:
        require_sequence(request, self.sequence, 403, absent=403, wrong=conflict(403))

    def require_attestation(self, request: Request) -> None:
        attested = f"{self.verifier}|{self.nonces.values[-1]}" + (
            f"|{self.refreshes}" if self.refreshes else ""
        )
        request.header("X-Client-Attestation").require_digest(sha256(attested), **HEADER)

    def require_signature(self, request: Request) -> None:
        request.header("X-Body-Signature").require_digest(hmac_sha256(self.key, request.body), **HEADER)
