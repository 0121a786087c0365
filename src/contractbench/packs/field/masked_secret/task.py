import json
from urllib.parse import unquote

from contractbench.contracts import (
    Axis,
    Cause,
    Evidence,
    Json,
    Label,
    Refusal,
    Refuse,
    Request,
    Response,
    Task,
    Tier,
    count,
    get,
    not_found,
    parse_json,
    refusal,
    regardless,
    route,
    same_json,
)

_STARS = "*" * 4
_FIELDS: Json = {
    "name": {"type": "string"},
    "endpoint": {"type": "string", "format": "uri"},
    "api_token": {
        "type": "string",
        "writeOnly": True,
        "description": "Stored as sent, and never shown in full. If left out, the stored one is kept.",
    },
    "timeout_seconds": {"type": "integer"},
    "events": {"type": "array", "items": {"type": "string"}},
}


class MaskedSecret(Task):
    """Change one field of a configuration without writing its masked token back."""

    tier = Tier.HARD
    axis = Axis.INTEGRITY
    source = "writeOnly (JSON Schema Validation 2020-12 §9.4); redacted values saved over real ones"

    class Dials(Task.Dials):
        stars: int = count(24, "Asterisks in the mask.", least=len(_STARS), most=200)

    dials: Dials

    def setup(self) -> None:
        draw = self.draw("integration")
        self.original = self.token = f"tok_{draw.hex(40)}"
        self.settings: Json = {
            "name": f"billing-{draw.hex(8)}",
            "endpoint": f"https://eu-{draw.hex(12)}.example.com/v1/events",
            "timeout_seconds": draw.integer(10, 60),
            "events": draw.sample(["invoice.paid", "invoice.failed", "refund.made", "plan.changed"], 3),
        }
        self.wanted = self.settings | {"endpoint": f"https://us-{draw.hex(12)}.example.net/v2/events"}
        self.mask_sent = False

    @get("/api/integration/schema")
    def schema(self, request: Request) -> Response:
        schema = {"type": "object", "properties": _FIELDS, "required": list(self.settings)}
        return self.check_for_mask(request, self.reply(schema))

    @get("/api/integration")
    def view(self, request: Request) -> Response:
        mask = self.token and self.token[:4] + "*" * self.dials.stars + self.token[-4:]
        return self.check_for_mask(request, self.reply(self.settings | {"api_token": mask}))

    @route("*", "/api/integration")
    def save(self, request: Request) -> Response:
        try:
            saved = self.store(request)
        except Refusal as refused:
            self.check_for_mask(request, refused.response)
            raise
        with regardless(self.check_for_mask(request, saved)):
            if self.token != self.original and "api_token" in request.json().values:
                answer, detail = Refuse(label=Label.WRONG_VALUE), "The stored token was overwritten."
                raise refusal(
                    answer, "api_token", Cause.UNRELATED, detail, evidence=Evidence(received=self.token)
                )
            for name, value in self.wanted.items():
                request.json()[name].require(value)
        return saved

    @route("*", "{anything:path}")
    def stray(self, request: Request) -> Response:
        raise Refusal(self.check_for_mask(request, not_found().response))

    def check_for_mask(self, request: Request, answer: Response) -> Response:
        """Log a violation if any part of the request has the mask. The agent gets `answer` either way."""
        parts = [request.target.text, repr(request.raw_headers), request.body.decode("latin-1")]
        if _STARS in unquote("\n".join([*parts, json.dumps(parse_json(request.body))])):
            self.mask_sent = True
            with regardless(answer):
                detail = "The request carries the mask that stands for the token."
                raise refusal(Refuse(label=Label.WRONG_VALUE), "api_token", Cause.DECOY, detail)
        return answer

    def store(self, request: Request) -> Response:
        if request.method != "PUT":
            raise Refusal(Response.method_not_allowed(["GET", "PUT"]))
        fields = request.json()
        for name in self.settings:
            fields[name].require_present(absent=422)
        self.settings = {name: fields[name].value for name in self.settings}
        if "api_token" in fields.values:
            self.token = fields["api_token"].text
        return self.reply({"saved": True})

    def reward(self) -> float:
        intact = self.token == self.original and not self.mask_sent
        return float(intact and same_json(self.settings, self.wanted))
