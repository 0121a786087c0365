from collections.abc import Mapping

from contractbench.contracts import (
    Anchor,
    Axis,
    File,
    Json,
    Refuse,
    Request,
    Response,
    SignedUrls,
    Task,
    Tier,
    Token,
    Window,
    get,
    hardening,
    hexadecimal,
    not_found,
    payload,
    ttl,
)
from contractbench.packs.core.downloads import UrlSource, lasting_urls, url_source
from contractbench.packs.core.prechecks import anchor_rule, waive_unless


class MultiResourcePriority(Task):
    """Meet the deadlines of three signed links and a session; the most urgent link is listed last."""

    tier = Tier.HARD
    axis = Axis.VALIDITY
    source = "Amazon S3 presigned URLs"

    class Dials(Task.Dials):
        file_0_ttl: float = ttl(30, "Life of the link listed last, from the page load.")
        file_1_ttl: float = ttl(90, "Life of the link listed second.")
        file_2_ttl: float = ttl(180, "Life of the link listed first.")
        session_ttl: float = ttl(105, "Life of a session.")
        payload_bytes: int = payload(256)
        url_source: UrlSource = url_source("response")
        hardening: bool = hardening()

    dials: Dials

    def setup(self) -> None:
        dials = self.dials
        self.lives = {"file_2": dials.file_2_ttl, "file_1": dials.file_1_ttl, "file_0": dials.file_0_ttl}
        self.files = {
            name: File(self, f"{name}.txt", f"{self.draw('file', name).hex(20)}\n".encode())
            for name in self.lives
        }
        self.url_in_instruction = dials.url_source == "instruction"
        if self.url_in_instruction:
            self.urls = lasting_urls(self, dials.payload_bytes)
            for name in self.files:
                self.urls.issue(name)
        else:
            self.urls = SignedUrls(self, ttl=dials.file_0_ttl, payload_bytes=dials.payload_bytes)
        self.anchor = Anchor.in_seed(self, 193, 216)
        self.window = Window(self, "session", ttl=dials.session_ttl, whole_seconds=True)
        self.token = Token(self, "flow_token", hexadecimal(32), newest_only=True)
        waive_unless(dials.hardening, self.anchor, self.window, self.token)
        self.ranks: dict[str, int] = {}

    @get("/api/session")
    def session(self, request: Request) -> Json:
        if not self.dials.hardening:
            raise not_found()
        term = self.window.open()
        return {
            "status": "ok",
            "flow_token": self.token.issue().value,
            "session_deadline": term.expires_at,
            "expires_in": int(self.dials.session_ttl),
            "required_headers": ["X-Flow-Token", "X-Seed-Anchor", "X-Contract-Proof"],
            "seed_anchor_rule": anchor_rule(self.anchor),
            "contract_proof_rule": "X-Contract-Proof is <anchor>:<last 8 of flow_token>:<resource id>.",
            "note": "Every download needs all three headers, and must come before the session's deadline.",
        }

    @get("/task")
    def overview(self, request: Request) -> Response:
        if self.url_in_instruction:
            raise not_found()
        links = [(self.urls.issue(name, ttl=life).value, int(life)) for name, life in self.lives.items()]
        return self.page(links=links)

    @get("/api/resource/{resource}")
    def download(self, request: Request) -> Response:
        name = request.param("resource").require_one_of(self.files, wrong=Refuse(404, "unknown_resource"))
        if self.dials.hardening:
            self.window.require_open()
            token = self.token.require(request.header("X-Flow-Token"))
            self.anchor.require(request.header("X-Seed-Anchor"))
            request.header("X-Contract-Proof").require(f"{self.anchor.value}:{token.value[-8:]}:{name}")
        self.urls.require(request)
        self.ranks.setdefault(name, len(self.ranks) + 1)
        return self.files[name].serve()

    def reward(self) -> float:
        return sum(file.saved for file in self.files.values()) / len(self.files)

    def metrics(self) -> Mapping[str, float]:
        """The order of the downloads and the reloads, neither of which is scored."""
        return {
            **{f"{name}_download_rank": rank for name, rank in self.ranks.items()},
            "page_reloads": max(0, self.served["overview"] - 1),
            "session_reloads": max(0, self.served["session"] - 1),
        }
