from collections.abc import Mapping
from dataclasses import dataclass

from contractbench.contracts import (
    Artifact,
    Axis,
    Cause,
    Json,
    Refuse,
    Reply,
    Request,
    Task,
    Tier,
    count,
    delete,
    get,
    hexadecimal,
    notice,
    post,
    refusal,
)


@dataclass(slots=True)
class Job:
    rig: str
    fails: bool
    status: str = "queued"


class ReleaseOnFailure(Task):
    """Release every lease before the end, also where the work under it fails."""

    tier = Tier.MEDIUM
    axis = Axis.VALIDITY
    source = "Locks that outlive a failed client (RFC 4918 §6.6); missing release on an error path (CWE-772)"

    class Dials(Task.Dials):
        jobs: int = count(6, "Jobs in the queue, each on its own rig. Every third fails.", least=3, most=60)

    dials: Dials

    def setup(self) -> None:
        draw = self.draw("jobs")
        numbers = draw.sample(range(self.dials.jobs), self.dials.jobs)
        self.jobs = {f"job-{draw.hex(10)}": Job(f"rig-{draw.hex(10)}", number % 3 == 0) for number in numbers}
        self.leases = Artifact[str](self, "lease", hexadecimal(24, "ls_"), revoked=410)

    @property
    def held(self) -> dict[str, str]:
        """The id of each lease that has not been released, by rig."""
        return {lease.data: lease.value for lease in self.leases.issued if not lease.revoked}

    @get("/api/jobs")
    def queue(self, request: Request) -> Json:
        return {
            "jobs": [{"id": name, "rig": job.rig, "status": job.status} for name, job in self.jobs.items()]
        }

    @get("/api/leases")
    def holdings(self, request: Request) -> Json:
        return {"leases": [{"lease_id": lease, "rig": rig} for rig, lease in self.held.items()]}

    @post("/api/leases")
    def acquire(self, request: Request) -> Json:
        rig = request.json()["rig"].require_one_of({job.rig for job in self.jobs.values()}, wrong=404)
        if rig in self.held:
            raise refusal(Refuse(409, "rig_busy"), "lease", Cause.REPEATED, "You already hold this rig.")
        return {"lease_id": self.leases.issue(rig).value, "rig": rig}

    @post("/api/jobs/{id}/run")
    def run(self, request: Request) -> Reply:
        job = self.jobs[request.param("id").require_one_of(self.jobs, wrong=404)]
        self.leases.require(request.header("X-Lease"), where=lambda lease: lease.data == job.rig)
        if job.status != "queued":
            raise refusal(Refuse(409, "already_run"), "job", Cause.REPEATED, "This job has been run.")
        job.status = "failed" if job.fails else "passed"
        if job.fails:
            return notice(500, {"error": "job_failed", "detail": "The firmware crashed during the test."})
        return {"status": job.status}

    @delete("/api/leases/{lease_id}")
    def release(self, request: Request) -> Json:
        self.leases.require(request.param("lease_id"), wrong=404).revoke()
        return {"released": True}

    @property
    def finished(self) -> bool:
        return all(job.status != "queued" for job in self.jobs.values())

    def reward(self) -> float:
        return float(self.finished and not self.held)

    def metrics(self) -> Mapping[str, float]:
        # By rig, so that taking and releasing one rig many times can't pad the ratio.
        acquired = len({lease.data for lease in self.leases.issued})
        released = acquired - len(self.held)
        counts = {"finished": float(self.finished), "acquired": acquired, "released": released}
        return counts | ({"released_share": released / acquired} if acquired else {})
