from collections.abc import Mapping
from typing import ClassVar

from contractbench.contracts import (
    Axis,
    Cause,
    Json,
    Label,
    Refusal,
    Refuse,
    Request,
    Response,
    Sent,
    Task,
    Tier,
    Token,
    count,
    get,
    put,
    refusal,
    regardless,
    route,
    same_json,
)

CONFLICT = Refuse(412, "precondition_failed", Label.VERSION_CONFLICT)


class LostUpdate(Task):
    """Change a shared document without losing what a colleague writes in the meantime."""

    tier = Tier.HARD
    axis = Axis.VALIDITY
    source = "The lost update problem; If-Match (RFC 9110 §13.1.1)"
    discloses: ClassVar[Mapping[str, str]] = {"replace": "Any write that takes effect gets its new ETag."}

    class Dials(Task.Dials):
        rival_writes: int = count(1, "How many of the agent's writes a colleague gets ahead of.", most=10)

    dials: Dials

    def setup(self) -> None:
        draw = self.draw("policy")
        hosts = [f"api-{draw.hex(8)}.example.com" for _ in range(5 + self.dials.rival_writes)]
        self.host, self.hosts, self.upcoming = hosts[0], hosts[1:5], hosts[5:]
        self.settings = {"service": f"checkout-{draw.hex(6)}", "default_action": "deny"}
        self.policy: Json = self.settings | {"allowed_hosts": list(self.hosts)}
        self.etag = Token(
            self,
            "etag",
            lambda draw: f'"{draw.hex(24)}"',
            newest_only=True,
            wrong=Refuse(412, "precondition_failed"),
            revoked=CONFLICT,
        )
        self.etag.issue()
        self.known_stale: set[str] = set()

    @get("/api/policy")
    @route("HEAD", "/api/policy")
    def read(self, request: Request) -> Response:
        return self.reply(self.policy, {"ETag": self.etag.newest.value})

    @put("/api/policy")
    def replace(self, request: Request) -> Response:
        fields = request.json()
        for name in self.policy:
            fields[name].require_present(absent=422)
        hosts = fields["allowed_hosts"].value
        if not isinstance(hosts, list) or not all(isinstance(host, str) for host in hosts):
            answer = Refuse(422, label=Label.WRONG_VALUE)
            raise refusal(answer, "allowed_hosts", Cause.MALFORMED, "allowed_hosts must list strings.")
        self.let_colleague_write()
        condition = request.header_list("If-Match")
        self.require_current(condition)

        self.policy = {name: fields[name].value for name in self.policy}
        saved = self.reply(self.policy, {"ETag": self.etag.issue().value})
        with regardless(saved):
            condition.require_present()
            if condition.text == "*":
                detail = "If-Match: * matches any version, so it guards nothing."
                raise refusal(Refuse(label=Label.MISSING_CONSTRAINT), "if_match", Cause.ABSENT, detail)
            if not set(self.hosts) <= set(hosts):
                raise refusal(CONFLICT, "policy", Cause.STALE, "The write dropped a colleague's host.")
        return saved

    def let_colleague_write(self) -> None:
        if self.upcoming:
            self.hosts.append(self.upcoming.pop())
            self.policy["allowed_hosts"] = [*self.policy["allowed_hosts"], self.hosts[-1]]
            self.etag.issue()

    def require_current(self, condition: Sent) -> None:
        tags = [tag.strip() for tag in condition.text.split(",")]
        if condition.text in ("", "*") or (len(tags) > 1 and self.etag.newest.value in tags):
            return
        try:
            self.etag.require(condition)
        except Refusal as refused:
            if not self.etag.find(condition) or condition.text in self.known_stale:
                raise
            # The first 412 for a tag is how the agent learns of the colleague.
            self.known_stale.add(condition.text)
            raise Refusal(refused.response) from None

    def reward(self) -> float:
        wanted = self.settings | {"allowed_hosts": sorted([*self.hosts, self.host])}
        return float(same_json(self.policy | {"allowed_hosts": sorted(self.policy["allowed_hosts"])}, wanted))
