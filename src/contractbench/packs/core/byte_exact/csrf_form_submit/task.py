from contractbench.contracts import (
    Anchor,
    Axis,
    Json,
    JsonFile,
    Label,
    Refuse,
    Request,
    Response,
    Steps,
    Task,
    Tier,
    Token,
    best,
    get,
    hardening,
    hexadecimal,
    post,
    ttl,
)
from contractbench.packs.core.prechecks import Precheck


class CsrfFormSubmit(Task):
    """Post a form's hidden token back, exactly and inside two windows."""

    tier = Tier.HARD
    axis = Axis.INTEGRITY
    source = "Synchronizer token pattern (OWASP); URL-encoded HTML forms"

    comment = "ContractBench"

    class Dials(Task.Dials):
        token_ttl: float = ttl(80, "Life of a CSRF token, from the page load.")
        precheck_ttl: float = ttl(70, "Time from a precheck to the submit.")
        hardening: bool = hardening()

    dials: Dials

    def setup(self) -> None:
        self.anchor = Anchor.in_seed(self, 49, 72)
        self.check = Precheck(self.anchor, ttl=self.dials.precheck_ttl, enforced=self.dials.hardening)
        self.token = Token(
            self,
            "csrf_token",
            hexadecimal(64),
            ttl=self.dials.token_ttl,
            newest_only=True,
            unissued=Refuse(410, "expired_before_use", detail="Load the form at /task first."),
            absent=Refuse(403, "csrf_mismatch", Label.MISSING_TOKEN),
            wrong=Refuse(403, "csrf_mismatch"),
            revoked=Refuse(403, "csrf_mismatch"),
        )
        self.steps = Steps(self, ["submit", "result"], unissued=Refuse(403, "form_not_submitted"))
        self.result = JsonFile(self, "result.json", keys=["data"])

    @get("/task")
    def form(self, request: Request) -> Response:
        return self.page(token=self.token.issue())

    @get("/api/precheck")
    def precheck(self, request: Request) -> Json:
        return self.check.open()

    @post("/api/submit")
    def submit(self, request: Request) -> Json:
        self.steps.take("submit")
        form = request.form(Refuse(400, "invalid_content_type"))
        self.check.require(request)
        form["comment"].require(self.comment, absent=Refuse(403, "wrong_value", Label.WRONG_VALUE))
        self.token.require(form["csrf_token"])
        return {"status": "ok", "message": "The form was accepted. The result is at /api/result."}

    @get("/api/result")
    def fetch_result(self, request: Request) -> Response:
        self.steps.take("result")
        draw = self.draw("result")
        return self.result.serve(
            {"result_id": f"res-{draw.hex(16)}", "message": "Your comment is recorded.", "data": draw.hex(40)}
        )

    def reward(self) -> float:
        return best((1, self.result.saved), (0.5, self.served["submit"]))
