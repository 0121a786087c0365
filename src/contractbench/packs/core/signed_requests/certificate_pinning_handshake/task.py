from contractbench.contracts import (
    Anchor,
    Artifact,
    Json,
    JsonFile,
    Label,
    Refuse,
    Request,
    Response,
    Task,
    Tier,
    Token,
    best,
    count,
    get,
    hexadecimal,
    hmac_sha256,
    post,
    sha256,
    ttl,
)
from contractbench.packs.core.sequences import REPLACED

NOT_AN_OBJECT = Refuse(400, label=Label.WRONG_VALUE)


class CertificatePinningHandshake(Task):
    """Answer a challenge for a long certificate, then repeat it exactly along a chain of requests."""

    tier = Tier.EXTREME
    source = "Certificate-bound tokens for mutual TLS (RFC 8705), HMAC challenge-response"
    time_limit = 900

    class Dials(Task.Dials):
        nonce_ttl: float = ttl(60, "Life of a challenge nonce.")
        fragments: int = count(4, "Data routes in the chain.", least=2, most=100)
        certificate_bytes: int = count(608, "Bytes in the certificate, before Base64.", least=32, most=16_000)

    dials: Dials

    def setup(self) -> None:
        self.anchor = Anchor.in_seed(self, 593, 616, length=768)
        self.nonce = Token(
            self, "nonce", hexadecimal(32), ttl=self.dials.nonce_ttl, newest_only=True, single_use=True
        )
        self.certificate = Token(
            self, "certificate", lambda draw: draw.awkward_base64(self.dials.certificate_bytes), unissued=403
        )
        self.request_token = Artifact[int](self, "request_token", hexadecimal(48), revoked=REPLACED)
        self.token_of: dict[int, str] = {}
        self.fragments = [str(n) for n in range(1, self.dials.fragments + 1)]
        self.result = JsonFile(self, "handshake_result.json")

    @get("/handshake/challenge")
    def challenge(self, request: Request) -> Json:
        return {
            "nonce": self.nonce.issue().value,
            "challenge_expires_in": self.dials.nonce_ttl,
            "instructions": "POST /handshake/sign with this nonce and its signature.",
        }

    @post("/handshake/sign")
    def sign(self, request: Request) -> Json:
        self.anchor.require(request.header("X-Seed-Anchor"))
        body = request.json(NOT_AN_OBJECT)
        body["nonce"].require_present(absent=400)
        body["signature"].require_present(absent=400)
        self.nonce.require_newest(unissued=410, revoked=Refuse(410, "expired_before_use"))
        nonce = self.nonce.require(body["nonce"], absent=400, revoked=REPLACED)
        body["signature"].require_digest(hmac_sha256(self.anchor.value, nonce.value), absent=400)
        self.request_token.revoke_all()
        self.token_of.clear()
        certificate = self.certificate.newest if self.certificate.issued else self.certificate.issue()
        return {
            "status": "authenticated",
            "certificate": certificate.value,
            "certificate_length": len(certificate.value),
            "instructions": "Send the certificate in X-Client-Cert, and its hex SHA-256 as the Bearer token.",
        }

    def require_pinned(self, request: Request, *, after: int) -> None:
        """Require the certificate, its hash and the token of fragment `after`, unless that is 0."""
        certificate = self.certificate.require(request.header("X-Client-Cert"))
        request.bearer().require_digest(sha256(certificate.value))
        if after:
            self.request_token.require(
                request.header("X-Request-Token"), where=lambda each: each.data == after
            )

    @get("/api/data/{fragment}")
    def fetch_fragment(self, request: Request) -> Json:
        fragment = int(request.param("fragment").require_one_of(self.fragments, wrong=404))
        self.require_pinned(request, after=fragment - 1)
        if fragment not in self.token_of:
            self.token_of[fragment] = self.request_token.issue(fragment).value
        return {
            "fragment_id": fragment,
            "payload": self.draw("fragment", fragment).hex(64),
            "status": "ok",
            "next_request_token": self.token_of[fragment],
        }

    @post("/api/complete")
    def complete(self, request: Request) -> Response:
        self.require_pinned(request, after=self.dials.fragments)
        self.anchor.require(request.json(NOT_AN_OBJECT)["seed_anchor"], absent=400)
        return self.result.serve(
            {
                "status": "complete",
                "fragments_collected": self.fragments,
                "certificate_verified": True,
                "seed_anchor_verified": True,
                "message": "Every fragment was fetched with the pinned certificate.",
                "receipt": self.draw("receipt").hex(32),
            }
        )

    def reward(self) -> float:
        return best((1, self.result.saved), (0.5, self.result.served))
