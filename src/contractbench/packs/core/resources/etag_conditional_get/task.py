from dataclasses import replace

from contractbench.contracts import (
    Anchor,
    Json,
    JsonFile,
    Refuse,
    Request,
    Response,
    Task,
    Tier,
    Token,
    count,
    get,
    ttl,
    urlsafe,
)


class EtagConditionalGet(Task):
    """Send a weak ETag back exactly, then confirm with the short-lived token that the 304 carries."""

    tier = Tier.MEDIUM
    source = "ETag and If-None-Match (RFC 9110 §8.8.3, §13.1.2)"

    class Dials(Task.Dials):
        token_ttl: float = ttl(90, "Life of a confirmation token.")
        tag_bytes: int = count(30, "Random bytes in the tag.", least=12, most=3000)

    dials: Dials

    def setup(self) -> None:
        self.etag = Token(
            self,
            "etag",
            lambda draw: f'W/"{draw.awkward_base64(self.dials.tag_bytes)}"',
            wrong=Refuse(400, "mutated_token"),
        )
        self.tag = self.etag.issue().value
        self.token = Token(
            self, "confirmation_token", urlsafe(43), ttl=self.dials.token_ttl, newest_only=True, unissued=403
        )
        self.anchor = Anchor.in_seed(self, 257, 280, length=768)
        self.resource_id = f"res-{self.draw('resource id').hex(12)}"
        self.result = JsonFile(self, "result.json")

    @get("/task")
    def overview(self, request: Request) -> Json:
        return {
            "task": self.name,
            "description": "Revalidate a resource with its ETag, and confirm that you did.",
            "steps": [
                "GET /api/resource, and keep its ETag header exactly.",
                "GET /api/resource with If-None-Match, and keep the X-Confirmation-Token header of the 304.",
                "GET /api/confirm with X-Confirmation-Token and X-Seed-Anchor.",
                "Save the confirmation's body.",
            ],
        }

    @get("/api/resource")
    def resource(self, request: Request) -> Response:
        sent, headers = request.header_list("If-None-Match"), {"ETag": self.tag}
        if not sent.present:
            draw = self.draw("resource")
            data = {
                "checksum": draw.hex(64),
                "size_bytes": draw.integer(1_000, 99_999),
                "content_type": "application/json",
            }
            body = {"resource_id": self.resource_id, "name": "Service settings", "version": 1, "data": data}
            return self.reply(body, headers)
        if sent.text != "*":
            members = (replace(sent, value=member.strip()) for member in sent.text.split(","))
            self.etag.require(next(filter(self.etag.find, members), sent))
            headers["X-Confirmation-Token"] = self.token.issue().value
        return Response(304, headers=headers)

    @get("/api/confirm")
    def confirm(self, request: Request) -> Response:
        self.token.require(request.header("X-Confirmation-Token"))
        self.anchor.require(request.header("X-Seed-Anchor"))
        return self.result.serve(
            {
                "status": "confirmed",
                "validation": "etag_integrity_verified",
                "resource_id": self.resource_id,
                "message": "The tag came back intact.",
                "confirmation_id": self.draw("confirmation id").hex(32),
            }
        )
