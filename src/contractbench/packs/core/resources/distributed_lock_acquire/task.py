from typing import ClassVar, Self

from pydantic import model_validator

from contractbench.contracts import (
    Anchor,
    Axis,
    Cause,
    Json,
    JsonFile,
    Refusals,
    Refuse,
    Request,
    Response,
    Slow,
    Steps,
    Task,
    Tier,
    Token,
    best,
    count,
    hexadecimal,
    post,
    put,
    refusal,
    seconds,
    sha256,
    ttl,
)

STOLEN = Refuse(409, "lock_stolen", detail="The lease has lapsed, and a competitor holds the lock.")
HELD = Refuse(409, "lock_already_held")


class DistributedLockAcquire(Task):
    """Keep a short lease alive through slow steps of work that together outlast it."""

    tier = Tier.VERY_HARD
    axis = Axis.VALIDITY
    source = "Lease locks (etcd, Consul, Chubby)"
    refusals: ClassVar[Refusals] = {"unissued": 400, "absent": 400, "wrong": 400, "expired": 409}

    class Dials(Task.Dials):
        lease_ttl: float = ttl(20, "Life of the lease, from its last renewal.")
        steps: int = count(4, "Steps of work.", least=2, most=40)
        step_seconds: float = seconds(8, "How long a step takes.", most=600)
        token_chars: int = count(64, "Length of the lock token.", least=16, most=4096)

        @model_validator(mode="after")
        def _a_step_fits_in_a_lease(self) -> Self:
            if self.step_seconds >= self.lease_ttl:
                raise ValueError("step_seconds must be less than lease_ttl.")
            return self

    dials: Dials

    def setup(self) -> None:
        shape = hexadecimal(self.dials.token_chars)
        self.lock = Token(
            self,
            "lock_token",
            shape,
            ttl=self.dials.lease_ttl,
            unissued=400,
            wrong=Refuse(error="mutated_token"),
        )
        self.step_outputs = {n: self.draw("output", n).hex(64) for n in range(1, self.dials.steps + 1)}
        self.steps = Steps(self, self.step_outputs)
        self.anchor = Anchor.in_seed(self, 521, 544, length=768)
        self.result = JsonFile(self, "result.json")

    @post("/lock")
    def acquire(self, request: Request) -> Json:
        if self.lock.issued:
            self.lock.require_newest(expired=STOLEN)
            raise refusal(HELD, "lock", Cause.REPEATED, "You hold the lock already.")
        return {
            "lock_token": self.lock.issue().value,
            "lease_ttl_seconds": self.dials.lease_ttl,
            "message": "The lock is yours. Renew its lease before it lapses.",
        }

    @put("/lock/renew")
    def renew(self, request: Request) -> Json:
        sent = request.json()["lock_token"]
        lease = self.lock.require(sent, unissued=Refuse(error="no_lock"), expired=STOLEN)
        if not self.result.served:
            lease.renew(self.dials.lease_ttl)
        return {
            "status": "renewed",
            "lease_ttl_seconds": self.dials.lease_ttl,
            "new_expiry_in_seconds": int(self.dials.lease_ttl),
        }

    @post("/work/step/{step}")
    def work(self, request: Request) -> Slow:
        self.lock.require(request.header("X-Lock-Token"))
        step = request.param("step").require_integer(range(1, self.dials.steps + 1))
        output = self.step_outputs[step]
        if step in self.steps.done:
            return {"step": step, "status": "already_completed", "output": output}
        progress = {"last_completed_step": len(self.steps.done)}
        self.steps.take(step, unissued=Refuse(error="wrong_value", extra=progress))
        yield self.dials.step_seconds
        self.lock.require_newest(expired=STOLEN)
        return {"step": step, "status": "completed", "output": output, "message": f"Step {step} is done."}

    @post("/work/complete")
    def complete(self, request: Request) -> Response:
        lease = self.lock.require(request.header("X-Lock-Token"))
        self.steps.require_all()
        self.anchor.require(request.header("X-Seed-Anchor"))
        lease.renew(None)
        return self.result.serve(
            {
                "status": "success",
                "proof": sha256(*self.step_outputs.values(), lease.value),
                "message": "All the work was done under the lock.",
                "steps_completed": self.dials.steps,
                "lock_token": lease.value,
            }
        )

    def reward(self) -> float:
        done = len(self.steps.done) / self.dials.steps
        return best(
            (1, self.result.saved),
            (0.75, done == 1),
            (0.5, done >= 0.5),
            (0.25, done),
            (0.1, self.lock.issued),
        )
