import hmac
import json
from base64 import urlsafe_b64encode
from hashlib import sha256
from typing import Any

from contractbench.packs.client import Client, Reply

api = Client()
anchor = api.seed().split(api.find(r"marker `(\w+)`"))[1][:24]
client = api.find(r"`client_id` is `(.+?)`")
total = int(api.find(r"(\d+) resources"))
last: dict[str, Any] = {}
nonces: list[str] = []
sequence = iter(range(1, total + 4))


def digest(*parts: str) -> str:
    return sha256("".join(parts).encode()).hexdigest()


def keep(reply: Reply) -> Reply:
    last.update(reply.json())
    if "session_nonce" in reply.json():
        nonces.append(reply["session_nonce"])
    return reply


def grant(kind: str, **fields: str) -> None:
    keep(api.post(last["token_endpoint"], body={"grant_type": kind, "client_id": client, **fields}))


def call(path: str, fields: Any = None, status: int = 200) -> Reply:
    refreshes = f"|{last['refresh_count']}" if last.get("refresh_count") else ""
    headers = {
        "Authorization": "Bearer " + last["access_token"],
        "X-Request-Sequence": str(next(sequence)),
    }
    if path.startswith("/api/"):
        headers["X-Session-Nonce"] = nonces[-1]
        headers["X-Client-Attestation"] = digest(verifier, "|", nonces[-1], refreshes)
    if fields is None:
        headers["X-Previous-Nonce"] = nonces[-2:][0]
        return keep(api.get(path, headers))
    body = json.dumps(fields).encode()
    headers["X-Body-Signature"] = hmac.new(last["signing_key"].encode(), body, sha256).hexdigest()
    return keep(api.post(path, headers, body=body, expect=(status,)))


# Not random, so that one seed always gives the same traffic.
verifier = digest("verifier", anchor) + digest(anchor)
challenge = urlsafe_b64encode(sha256(verifier.encode()).digest()).decode().rstrip("=")
keep(api.get("/.well-known/openid-configuration"))
query = f"?client_id={client}&code_challenge={challenge}&code_challenge_method=S256&scope=read:basic"
keep(api.get(last["authorization_endpoint"] + query))
consent = {"consent_id": last["consent_id"], "consent_signature": digest(last["consent_nonce"], challenge)}
keep(api.post("/oauth/consent", body=consent))
grant("authorization_code", code=last["code"], code_verifier=verifier, binding_nonce=last["binding_nonce"])

proofs = []
for resource in range(1, total + 1):
    proofs.append(call(f"/api/resource/{resource}")["access_proof"])
    if resource == total // 2:
        grant("refresh_token", refresh_token=last["refresh_token"], scope="read:basic read:elevated")

call("/oauth/introspect", {"token": last["access_token"]})
final = {
    "seed_anchor": anchor,
    "code_verifier": verifier,
    "access_proofs": proofs,
    "session_proof": digest(*proofs, anchor),
    "completion_nonce": last["completion_nonce"],
    "cumulative_nonce_proof": digest(*nonces, anchor),
}
final["completion_challenge"] = call("/api/complete", final, 428)["completion_challenge"]
final["cumulative_nonce_proof"] = digest(*nonces, anchor)
api.save("completion.json", call("/api/complete", final).body)
