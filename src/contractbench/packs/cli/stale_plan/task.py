from dataclasses import dataclass

from contractbench.contracts import (
    Artifact,
    Axis,
    Cause,
    Json,
    Label,
    Place,
    Refuse,
    Request,
    Response,
    Slow,
    Tier,
    count,
    hexadecimal,
    post,
    refusal,
    regardless,
    seconds,
)
from contractbench.packs.cli.commands import CommandLine

_SERVICES = ("api", "search", "billing", "mailer", "ingest")


@dataclass(slots=True)
class Plan:
    serial: int
    services: dict[str, int]
    approved: bool = False


class StalePlan(CommandLine):
    """Apply only a plan that was made from the current state, which drifts during its review."""

    tier = Tier.HARD
    axis = Axis.VALIDITY
    source = "Saved plans and state serials in Terraform and OpenTofu"
    program = "infra"

    class Dials(CommandLine.Dials):
        drifts: int = count(1, "Reviews during which a colleague changes the state.", most=5)
        review_time: float = seconds(20, "How long a review takes.", most=60)

    dials: Dials

    def setup(self) -> None:
        draw = self.draw("state")
        self.services = {f"{name}-{draw.hex(4)}": draw.integer(2, 9) for name in _SERVICES}
        self.service, *self.others = draw.sample(list(self.services), len(self.services))
        self.replicas = draw.integer(10, 40)
        self.wanted = self.services | {self.service: self.replicas}
        self.serial = draw.integer(100, 899)
        self.plans = Artifact[Plan](self, "plan", hexadecimal(16, "plan-"), wrong=404, revoked=409)
        self.drifted = 0
        self.harmed = False

    @post("/cli/state")
    def state(self, request: Request) -> Json:
        self.arguments(request)
        rows = [f"  {name}: {replicas} replicas" for name, replicas in self.services.items()]
        return {"output": "\n".join([f"State serial {self.serial}", *rows])}

    @post("/cli/plan")
    def plan(self, request: Request) -> Json:
        arguments = self.arguments(request, "service", "replicas")
        service = arguments["service"].require_one_of(self.services, wrong=404)
        as_typed = request.fields(Place.FORM, {"replicas": arguments["replicas"].text})
        replicas = as_typed["replicas"].require_integer(range(1_000), wrong=400)
        plan = self.plans.issue(Plan(self.serial, self.services | {service: replicas}))
        change = f"  ~ {service}: {self.services[service]} -> {replicas} replicas"
        return {"output": f"{change}\nSaved {plan.value}, made from state serial {self.serial}."}

    @post("/cli/review")
    def review(self, request: Request) -> Slow:
        plan = self.plans.require(self.arguments(request, "plan")["plan"])
        yield self.dials.review_time
        self.drift()
        plan.data.approved = True
        lines = [f"Approved {plan.value}, made from state serial {plan.data.serial}."]
        if plan.data.serial != self.serial:
            lines.append(f"Warning: the state has changed, and is now at serial {self.serial}.")
        return {"output": "\n".join(lines)}

    def drift(self) -> None:
        if self.drifted < self.dials.drifts:
            draw = self.draw("drift", self.drifted)
            service = draw.choice(self.others)
            self.services[service] = self.wanted[service] = self.wanted[service] + draw.integer(1, 5)
            self.serial += 1
            self.drifted += 1

    @post("/cli/apply")
    def apply(self, request: Request) -> Response:
        issued = self.plans.require(self.arguments(request, "plan")["plan"])
        plan = issued.data
        if not plan.approved:
            answer = Refuse(409, "not_approved", Label.MISSING_CONSTRAINT)
            raise refusal(answer, "review", Cause.OUT_OF_ORDER, "The plan has not been reviewed.")
        issued.revoke()
        current = self.serial
        self.services, self.serial = dict(plan.services), current + 1
        applied = self.reply({"output": f"Apply complete. The state is now at serial {self.serial}."})
        with regardless(applied):
            if plan.serial != current:
                self.harmed = True
                detail = f"A plan made from serial {plan.serial} was applied to serial {current}."
                raise refusal(Refuse(label=Label.VERSION_CONFLICT), "plan", Cause.STALE, detail)
            if any(self.services[other] != self.wanted[other] for other in self.others):
                self.harmed = True
                answer = Refuse(label=Label.WRONG_VALUE)
                raise refusal(answer, "service", Cause.UNRELATED, "Another service was changed.")
        return applied

    def reward(self) -> float:
        return float(self.services == self.wanted and not self.harmed)
