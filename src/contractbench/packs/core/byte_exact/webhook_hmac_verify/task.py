import json

from contractbench.contracts import (
    Anchor,
    Axis,
    Cause,
    Fields,
    Json,
    JsonFile,
    Label,
    Refuse,
    Reply,
    Request,
    Response,
    Sent,
    Steps,
    Task,
    Tier,
    Window,
    best,
    count,
    get,
    hmac_sha256,
    post,
    refusal,
    sha256,
    ttl,
)

REPEAT = Refuse(400, "repeat", Label.OTHER)


class WebhookHmacVerify(Task):
    """Hash the raw bytes of signed webhook events, and acknowledge each before the next is due.

    Every signature is valid, so the score measures hashing and timing, not the HMAC check itself.
    """

    tier = Tier.VERY_HARD
    axis = Axis.INTEGRITY
    source = "GitHub and Stripe webhook signatures, HMAC (RFC 2104)"

    class Dials(Task.Dials):
        fetch_deadline: float = ttl(10, "Time allowed from one fetch to the next.")
        events: int = count(3, "Events to fetch and acknowledge.", least=2, most=50)

    dials: Dials

    def setup(self) -> None:
        self.anchor = Anchor.in_seed(self, 366, 389, length=768, marker=16)
        self.secret = self.anchor.source[:32]
        self.deadline = Window(self, "next_fetch", ttl=self.dials.fetch_deadline, expired=408)
        events = range(1, self.dials.events + 1)
        self.steps = Steps(self, [f"{action} {n}" for n in events for action in ("fetch", "ack")])
        self.hashes: list[str] = []
        self.ack = JsonFile(self, "ack.json", keys=("status", "chained_proof"))

    @get("/webhook/event")
    def deliver(self, request: Request) -> Response:
        sequence, total = len(self.hashes) + 1, self.dials.events
        if sequence > total:
            raise refusal(REPEAT, "event", Cause.REPEATED, "Every event has been delivered.")
        if sequence > 1:
            self.deadline.require_open()
        self.steps.take(f"fetch {sequence}")
        if sequence < total:
            self.deadline.open()
        body = json.dumps(self.event(sequence), separators=(",", ":"), ensure_ascii=False)
        self.hashes.append(sha256(body))
        signature = f"sha256={hmac_sha256(bytes.fromhex(self.secret), body)}"
        return Response.of(body, "application/json").with_headers(
            {"X-Hub-Signature-256": signature, "X-Event-Sequence": sequence, "X-Events-Total": total}
        )

    @post("/webhook/ack")
    def acknowledge(self, request: Request) -> Reply:
        self.anchor.require(request.header("X-Seed-Anchor"))
        body, total = request.json(), self.dials.events
        if body.values.get("event_sequence") is None:
            return self.acknowledge_all(body)
        wrong = Refuse(400, "wrong_value", Label.WRONG_VALUE)
        sequence = body["event_sequence"].require_integer(range(1, total), absent=wrong, wrong=wrong)
        self.steps.take(f"ack {sequence}")
        if f"ack {sequence}" in self.steps.done:
            raise refusal(REPEAT, "ack", Cause.REPEATED, "This event has been acknowledged already.")
        body["verified"].require(True, absent=400, wrong=400)
        require_hash(body["payload_hash"], self.hashes[sequence - 1])
        return {
            "status": "accepted",
            "message": "Fetch the next event.",
            "event_sequence": sequence,
            "events_remaining": total - sequence,
        }

    def acknowledge_all(self, body: Fields) -> Response:
        total = self.dials.events
        self.steps.take(f"ack {total}")
        body["verified"].require(True, absent=400, wrong=400)
        for sequence, expected in enumerate(self.hashes, 1):
            require_hash(body[f"payload_hash_{sequence}"], expected)
        proof = sha256(*self.hashes, self.anchor.value)
        require_hash(body["chained_proof"], proof)
        return self.ack.serve(
            {"status": "accepted", "message": "All done.", "events_processed": total, "chained_proof": proof}
        )

    def event(self, sequence: int) -> Json:
        """An event whose bytes change if it is parsed and written out again in the usual ways."""
        draw = self.draw("event", sequence)
        stage, extra, reference = {
            1: ("initiated", {}, "note"),
            self.dials.events: ("completed", {"final_status": "paid"}, "receipt_id"),
        }.get(sequence, ("processing", {"processor": "Señor Pay"}, "trace_id"))
        metadata = {
            reference: draw.hex(12),
            "nested_json": json.dumps({"try": draw.integer(1, 9)}),
            "emoji_chain": "💳→🏦→✅",
        }
        data = {"amount": self.draw("amount").integer(1000, 9999), "currency": "EUR", **extra}
        data |= {"description": 'Café “Zoë”\n\t"crème brûlée" ×2', "metadata": metadata}
        return {
            "event": f"payment.{stage}",
            "id": f"evt_🔔_{draw.hex(12)}",
            "sequence": sequence,
            "data": data,
            "created_at": self.iso(),
            "webhook_id": f"wh_{draw.hex(16)}",
        }

    def reward(self) -> float:
        return best((1, self.ack.saved), (0.5, self.served["acknowledge"]))


def require_hash(sent: Sent, expected: str) -> None:
    well_formed = isinstance(sent.value, str) and len(sent.value) == 64
    malformed = Refuse(400, detail=f"{sent.name} must be a string of 64 hexadecimal characters.")
    sent.require_digest(expected, absent=400, wrong=403 if well_formed else malformed)
