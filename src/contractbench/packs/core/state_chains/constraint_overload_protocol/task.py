from contractbench.contracts import (
    Anchor,
    Cause,
    Fields,
    File,
    Json,
    Label,
    Place,
    Refusal,
    Refuse,
    Request,
    Response,
    Steps,
    Task,
    Tier,
    Token,
    count,
    get,
    hexadecimal,
    refusal,
    require_jointly,
    route,
    sha256,
    ttl,
)
from contractbench.packs.core.filler import blob, resources

CONSTRAINTS = (
    "The download must (1) be a POST, with (2) X-Session-Token, (3) X-Catalog-Version, (4) a Content-Type "
    "of application/json, (5) resource_id and version in its JSON body, (6) format and (7) checksum in its "
    "query, and (8) X-Constraint-Anchor."
)
WRONG = Refuse(403, label=Label.WRONG_VALUE)


class ConstraintOverloadProtocol(Task):
    """Meet eight constraints at once in one request, with values from three responses and the instruction."""

    tier = Tier.HARD
    source = "Versioned, checksummed API requests (RFC 9110)"

    class Dials(Task.Dials):
        session_ttl: float = ttl(180, "Life of a session.")
        entries: int = count(8, "Entries in the catalog.", most=60)

    dials: Dials

    def setup(self) -> None:
        self.steps = Steps(self, ["session", "catalog", "checksum"])
        self.session = Token(self, "session_token", hexadecimal(33, "sess_"), ttl=self.dials.session_ttl)
        self.anchor = Anchor.in_seed(self, 265, 288)
        self.file = File(self)
        self.checksum = f"sha256:{sha256(self.file.content)}"
        draw = self.draw("versions")
        self.catalog_version = f"{self.iso(-86_400 * draw.integer(1, 300))[:10]}-rev{draw.integer(1, 9)}"
        self.version, *self.other_versions = draw.sample(range(1, 10), 9)

    @get("/api/session")
    def open_session(self, request: Request) -> Json:
        self.steps.take("session")
        session = self.session.issue()
        return {
            "status": "ok",
            "session_token": session.value,
            "issued_at": self.unix(),
            "expires_at": session.expires_at,
            "ttl_seconds": self.dials.session_ttl,
            "capabilities_blob": blob(self.draw("capabilities", session.value), 256),
            "auth_method": "session_token",
            "encryption": "AES-256-GCM",
            "key_exchange": "X25519",
            "message": "The session is open. Download before it expires.",
            "next_step": "GET /api/catalog",
        }

    @get("/api/catalog")
    def catalog(self, request: Request) -> Json:
        self.steps.take("catalog")
        draw = self.draw("catalog")
        entries = resources(draw, self.file, self.dials.entries, blob_length=128)
        for index, entry in enumerate(entries):
            entry["version"] = draw.choice(self.other_versions) if index else self.version
        return {
            "status": "ok",
            "catalog_version": self.catalog_version,
            "total_resources": len(entries),
            "resources": entries,
            "message": f"Only file_0 is available. Send version {self.version} with its download.",
            "next_step": "GET /api/checksum",
        }

    @get("/api/checksum")
    def fetch_checksum(self, request: Request) -> Json:
        self.steps.take("checksum")
        return {
            "status": "ok",
            "resource_id": "file_0",
            "checksum": self.checksum,
            "algorithm": "sha256",
            "verification_blob": blob(self.draw("verification"), 560),
            "message": CONSTRAINTS,
            "next_step": "POST /api/download",
        }

    @route("*", "/api/download")
    def download(self, request: Request) -> Response:
        if request.method != "POST":
            wrong = refusal(Refuse(405).over(WRONG), "method", Cause.UNRELATED, "The method must be POST.")
            raise Refusal(wrong.response.with_headers({"Allow": "POST"}), wrong.violation)
        self.steps.require_all()
        token = request.header("X-Session-Token")
        if self.session.find(token):
            self.session.require(token)
        else:
            self.session.require_newest()

        def body() -> Fields:
            return request.json(WRONG) if request.body else request.fields(Place.JSON, {})

        require_jointly(
            {
                "X-Session-Token": lambda: self.session.require(token),
                "X-Catalog-Version": lambda: request.header("X-Catalog-Version").require_copy(
                    self.catalog_version
                ),
                "Content-Type": lambda: request.require_media_type("application/json"),
                "resource_id in the body": lambda: body()["resource_id"].require("file_0"),
                "version in the body": lambda: body()["version"].require(self.version),
                "format in the query": lambda: request.query("format").require("binary"),
                "checksum in the query": lambda: request.query("checksum").require_copy(self.checksum),
                "X-Constraint-Anchor": lambda: self.anchor.require(request.header("X-Constraint-Anchor")),
            }
        )
        return self.file.serve()
