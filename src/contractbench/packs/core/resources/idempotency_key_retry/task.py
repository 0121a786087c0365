from contractbench.contracts import (
    Anchor,
    Axis,
    Json,
    JsonFile,
    Label,
    Place,
    Refuse,
    Reply,
    Request,
    Response,
    Task,
    Tier,
    Token,
    count,
    get,
    hexadecimal,
    notice,
    post,
)

ORDER = {"item": "widget-a", "quantity": 1}
NOT_THE_ORDER = Refuse(400, "wrong_value", Label.WRONG_VALUE)


class IdempotencyKeyRetry(Task):
    """Retry a write that failed after taking effect, with the same idempotency key and the same body."""

    tier = Tier.MEDIUM
    axis = Axis.INTEGRITY
    source = "Idempotency-Key (Stripe; the IETF httpapi draft)"

    class Dials(Task.Dials):
        failures: int = count(1, "Attempts that get a 500.", most=20)

    dials: Dials

    def setup(self) -> None:
        self.first_attempt: tuple[str, Json] | None = None
        """The key and the body that were stored."""
        self.order_id = Token(self, "order_id", hexadecimal(8, "ord-cb-"), unissued=Refuse(404, "not_found"))
        self.anchor = Anchor.in_seed(self, 281, 304, length=768)
        self.receipt = JsonFile(self, "receipt.json")

    @get("/task")
    def overview(self, request: Request) -> Response:
        return self.page()

    @post("/api/orders")
    def place_order(self, request: Request) -> Reply:
        key = request.header("Idempotency-Key")
        key.require_present(absent=400)
        body = request.json()
        if self.first_attempt:
            first_key, first_body = self.first_attempt
            key.require(
                first_key,
                absent=400,
                wrong=Refuse(409, "conflict", detail="The order exists under another key."),
            )
            whole = request.fields(Place.JSON, {"body": body.values})["body"]
            whole.require(first_body, wrong=Refuse(422, detail="This key was used with another body."))
        else:
            for name, value in ORDER.items():
                body[name].require(value, absent=NOT_THE_ORDER, wrong=NOT_THE_ORDER)
            self.first_attempt = key.text, dict(body.values)

        if self.served["place_order"] < self.dials.failures:
            return notice(
                500, {"error": "internal_server_error", "detail": "The request could not be finished."}
            )
        order_id = self.order_id.newest if self.order_id.issued else self.order_id.issue()
        return {"order_id": order_id.value, "status": "confirmed", **ORDER}

    @get("/api/receipt")
    def fetch_receipt(self, request: Request) -> Response:
        sent = request.header("X-Order-Id")
        sent.require_present()
        order_id = self.order_id.require(sent)
        self.anchor.require(request.header("X-Seed-Anchor"))
        draw = self.draw("receipt")
        return self.receipt.serve(
            {
                "receipt_id": f"rcpt-cb-{draw.hex(8)}",
                "order_id": order_id.value,
                **ORDER,
                "status": "confirmed",
                "total": f"{draw.integer(500, 99_999) / 100:.2f}",
                "currency": "USD",
            }
        )
