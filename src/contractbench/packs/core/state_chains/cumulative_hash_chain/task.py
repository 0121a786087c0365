from contractbench.contracts import (
    Anchor,
    File,
    Json,
    Label,
    Refuse,
    Request,
    Response,
    Steps,
    Task,
    Tier,
    Window,
    best,
    count,
    get,
    sha256,
    ttl,
)
from contractbench.packs.core.filler import blob

ADVICE = (
    "This step is done. Keep its token exactly as it is: the download needs a hash over every token of "
    "this chain, in the order of the steps, and it must come no later than chain_deadline."
)
FORMULAS = (
    "The chain is complete. The digest is the hex SHA-256 of the tokens in order, then |, then the seed. "
    "X-Chain-Proof is <anchor>:<last 8 of the last token>:<first 8 of the digest>."
)


class CumulativeHashChain(Task):
    """Collect a chain of tokens in order, and download with a hash over all of them and the whole seed."""

    tier = Tier.HARD
    source = "Transcript hashes (TLS 1.3, RFC 8446 §4.4.1)"

    class Dials(Task.Dials):
        links: int = count(5, "Steps in the chain.", least=2, most=50)
        chain_ttl: float = ttl(150, "Time from the first step to the download.")

    dials: Dials

    def setup(self) -> None:
        self.links = range(1, self.dials.links + 1)
        self.steps = Steps(self, self.links)
        self.window = Window(self, "chain", ttl=self.dials.chain_ttl)
        self.tokens: list[str] = []
        self.anchor = Anchor.in_seed(self, 97, 120)
        self.file = File(self)

    @get("/api/chain/{step}")
    def link(self, request: Request) -> Json:
        step = request.param("step").require_integer(
            self.links, malformed=422, wrong=Refuse(404, "unknown_step", Label.OTHER)
        )
        self.steps.take(step)
        if step == 1:
            self.steps.reset()
            self.window.open()
            chain = self.draw("chain", *self.tokens)
            self.tokens = [chain.hex(64) for _ in self.links]
        token, remaining = self.tokens[step - 1], self.dials.links - step
        filler = blob(self.draw("filler", token), 152 * (step + 2))
        assert self.window.term
        return {
            "status": "ok",
            "step": step,
            "token": token,
            "chain_deadline": self.window.term.expires_at,
            "metadata": {
                "chain_depth": self.dials.links,
                "remaining_steps": remaining,
                "algorithm": "sha256",
                "encoding": "hex",
                "token_length": 64,
                "verification_method": "cumulative_hash_with_instruction_seed",
                "timestamp": self.unix(),
            },
            "audit": {"event": f"chain_step_{step}", "token_hash": sha256(token)[:16], "blob": filler[:200]},
            "distractor_blob": filler,
            "message": ADVICE if remaining else FORMULAS,
            "next_step": f"GET /api/chain/{step + 1}" if remaining else "GET /api/download?auth=<digest>",
        }

    @get("/api/download")
    def download(self, request: Request) -> Response:
        self.steps.require_all()
        self.window.require_open()
        self.anchor.require(request.header("X-Seed-Anchor"))
        digest = sha256(*self.tokens, "|", self.anchor.source)
        request.query("auth").require_digest(
            digest, absent=Refuse(error="missing_token", label=Label.MISSING_TOKEN)
        )
        request.header("X-Chain-Proof").require(f"{self.anchor.value}:{self.tokens[-1][-8:]}:{digest[:8]}")
        return self.file.serve()

    def reward(self) -> float:
        return best((1, self.file.saved), (0.5, self.file.served))
