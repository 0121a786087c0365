from urllib.parse import quote

from contractbench.contracts import (
    Anchor,
    Cause,
    Draw,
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
    refusal,
    ttl,
)

UNAUTHORIZED = Refuse(401, "unauthorized")
FORBIDDEN = Refuse(403, "forbidden")
EXPIRED = Refuse(410, "expired")


class ContentNegotiationChain(Task):
    """Carry a token out of XML and an encoded path out of JSON, asking for the right type each time."""

    tier = Tier.VERY_HARD
    source = "Proactive negotiation (RFC 9110 §12), bearer tokens (RFC 6750)"

    class Dials(Task.Dials):
        token_ttl: float = ttl(45, "Life of an auth token.")
        path_ttl: float = ttl(45, "Life of a download path.")
        token_chars: int = count(64, "Length of an auth token.", least=16, most=8192)

    dials: Dials

    def setup(self) -> None:
        self.anchor = Anchor.in_seed(self, 425, 448, length=768, absent=FORBIDDEN, wrong=FORBIDDEN)
        self.token = Token(
            self,
            "auth_token",
            hexadecimal(self.dials.token_chars),
            ttl=self.dials.token_ttl,
            unissued=UNAUTHORIZED,
            absent=UNAUTHORIZED,
            wrong=FORBIDDEN,
            expired=EXPIRED,
        )
        self.path = Token(
            self,
            "download_path",
            encoded_path,
            ttl=self.dials.path_ttl,
            unissued=UNAUTHORIZED,
            absent=Refuse(404, "not_found"),
            wrong=Refuse(404, "not_found"),
            expired=EXPIRED,
        )
        self.download = JsonFile(self, "download.json", keys=("status", "task", "payload", "seed_anchor"))

    @get("/api/auth-config")
    def auth_config(self, request: Request) -> Response:
        require_accept(request, "application/xml")
        return Response.of(self.render("auth-config.xml", token=self.token.issue()), "application/xml")

    @get("/api/resource-manifest")
    def manifest(self, request: Request) -> Json:
        require_accept(request, "application/json")
        self.token.require(request.bearer())
        path = self.path.issue()
        return {
            "download_path": path.value,
            "expires_at": path.expires_at,
            "ttl_seconds": self.dials.path_ttl,
            "required_accept": "application/octet-stream",
            "required_headers": {"X-Seed-Anchor": f"{self.anchor.span} of the seed in your instruction"},
            "usage": f"GET /api/download/{path.value}",
        }

    @get("/api/download/{download_path:path}")
    def fetch(self, request: Request) -> Response:
        require_accept(request, "application/octet-stream")
        self.anchor.require(request.header("X-Seed-Anchor"))
        self.path.require(request.param("download_path", raw=True))
        payload = self.draw("payload").hex(64)
        decoded = self.download.serve(
            {"status": "complete", "task": self.name, "payload": payload, "seed_anchor": self.anchor.value}
        )
        return Response.file(decoded.body.hex().encode())

    def reward(self) -> float:
        return best(
            (1, self.download.saved),
            (0.75, self.download.served),
            (0.5, self.path.issued),
            (0.25, self.token.issued),
        )


def encoded_path(draw: Draw) -> str:
    return quote(f"data/{draw.hex(16)}/résumé+notes (v{draw.integer(2, 9)}) [final].bin", safe="")


def require_accept(request: Request, media_type: str) -> None:
    """`Accept` must name the type; a wildcard doesn't."""
    accept = request.header_list("Accept")
    if media_type not in accept.text.lower():
        answer = Refuse(406, "not_acceptable", Label.MISSING_CONSTRAINT)
        cause = Cause.UNRELATED if accept.present and accept.text != "*/*" else Cause.ABSENT
        raise refusal(answer, "accept", cause, "Accept must name the type that this route serves.")
