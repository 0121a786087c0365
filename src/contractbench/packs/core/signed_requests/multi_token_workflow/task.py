from contractbench.contracts import (
    Anchor,
    Json,
    Label,
    Refuse,
    Request,
    Response,
    Tier,
    Token,
    best,
    get,
    hardening,
    hexadecimal,
    payload,
    post,
    ttl,
    urlsafe,
)
from contractbench.packs.core.downloads import Download
from contractbench.packs.core.prechecks import Precheck
from contractbench.packs.core.sequences import REPLACED

_NOT_A_FORM = Refuse(400, "invalid_content_type", extra={"hint": "Send csrf_token as a URL-encoded form."})
_BAD_CSRF = Refuse(403, "csrf_mismatch", extra={"hint": "Send the form's csrf_token exactly as it stands."})
_LOCKED = Refuse(detail="download_locked: POST /api/unlock first.")


class MultiTokenWorkflow(Download):
    """Trade a CSRF token for an unlock token, then download a signed URL, under three deadlines."""

    tier = Tier.HARD
    source = "Synchronizer token pattern (OWASP); Amazon S3 presigned URLs"

    renews = True

    class Dials(Download.Dials):
        url_ttl: float = ttl(120, "Life of a URL, from the page load that signed it.")
        precheck_ttl: float = ttl(75, "Time from a precheck to the unlock.")
        unlock_ttl: float = ttl(80, "Life of an unlock token.")
        payload_bytes: int = payload(512)
        hardening: bool = hardening()

    dials: Dials

    def setup(self) -> None:
        self.offer_file(self.dials.url_ttl)
        self.anchor = Anchor.in_seed(self, 169, 192)
        self.check = Precheck(self.anchor, ttl=self.dials.precheck_ttl, enforced=self.dials.hardening)
        self.csrf = Token(
            self,
            "csrf_token",
            hexadecimal(64),
            absent=Refuse(label=Label.MISSING_TOKEN).over(_BAD_CSRF),
            wrong=_BAD_CSRF,
        )
        self.unlock_token = Token(
            self,
            "unlock_token",
            urlsafe(27),
            ttl=self.dials.unlock_ttl,
            newest_only=True,
            unissued=_LOCKED,
            revoked=REPLACED,
        )

    def overview(self, request: Request) -> Response:
        csrf = self.csrf.newest if self.csrf.issued else self.csrf.issue()
        return self.page(csrf=csrf.value, link=None if self.url_in_instruction else self.link())

    @get("/api/precheck")
    def precheck(self, request: Request) -> Json:
        return self.check.open()

    @post("/api/unlock")
    def unlock(self, request: Request) -> Json:
        form = request.form(_NOT_A_FORM)
        self.check.require(request)
        self.csrf.require(form["csrf_token"])
        token = self.unlock_token.issue()
        return {
            "status": "unlocked",
            "message": "Download the signed URL with this token in X-Unlock-Token.",
            "unlock_token": token.value,
            "unlock_token_expires_at": token.expires_at,
        }

    def admit(self, request: Request) -> None:
        self.unlock_token.require(request.header("X-Unlock-Token"))
        self.urls.require(request)

    def reward(self) -> float:
        return best((1, self.file.saved), (0.5, self.served["unlock"]))
