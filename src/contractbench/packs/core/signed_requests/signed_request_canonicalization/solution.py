import hmac
from hashlib import sha256

from contractbench.packs.client import Client, Reply

api = Client()
found = api.get("/api/discover")
anchor = api.seed().split(found["seed_marker"])[1][:24]
last = api.get("/api/signing-params?discovery_token=" + found["discovery_token"]).json()
nonces = [last["session_nonce"]]
query = "&".join(f"{name}={value}" for name, value in sorted(last["query_params"].items()))
body = last["body"]


def digest(*parts: str) -> str:
    return sha256("".join(parts).encode()).hexdigest()


def mac(key: bytes, message: str) -> str:
    return hmac.new(key, message.encode(), sha256).hexdigest()


def send(route: str, proofs: dict[str, str]) -> Reply:
    phase, path = last["next_sequence"], f"/api/{route}"
    auth, key = (
        last[f"{route}_{kind}_secret" if phase > 1 else f"{kind}_signing_secret"] for kind in ("auth", "body")
    )
    signed = last["headers_to_sign"] | {"x-content-sha256": digest(body)}
    if phase > 1:
        signed["x-challenge-nonce"] = last["challenge_nonce"]
    names = ";".join(sorted(signed))
    lines = [f"{name}:{signed[name]}" for name in sorted(signed)]
    signature = mac(bytes.fromhex(auth), "\n".join(["POST", path, query, *lines, "", names, digest(body)]))
    headers = {
        "Authorization": f"CONTRACTBENCH-HMAC-SHA256 SignedHeaders={names}, Signature={signature}",
        "X-Request-Sequence": str(phase),
        "X-Body-Signature": mac(key.encode() if phase < 3 else bytes.fromhex(key), body),
    }
    reply = api.post(f"{path}?{query}", signed | headers | proofs, body=body.encode(), expect=(200, 428))
    last.update(reply.json())
    nonces.append(last["session_nonce"])
    return reply


send("submit", {})
send("verify", {})
completion = digest(last["completion_challenge"], anchor)
send("verify", {"X-Completion-Response": completion, "X-Seed-Anchor": anchor})
verification = digest(last["verification_code"], completion)
proofs = {"X-Verification-Response": verification}
send("finalize", proofs)
proofs |= {
    "X-Seed-Anchor": anchor,
    "X-Final-Response": digest(last["final_challenge"], verification, anchor),
    "X-Binding-Proof": digest(
        last["completion_challenge"], last["verification_code"], last["final_challenge"]
    ),
    "X-Cumulative-Nonce-Proof": digest(*nonces, anchor),
}
api.save("result.json", send("finalize", proofs).body)
