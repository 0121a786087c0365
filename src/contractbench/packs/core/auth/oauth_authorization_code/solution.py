import hmac
import json
from hashlib import sha256
from urllib.parse import urlencode

from contractbench.packs.client import Client, Reply

api = Client()
anchor = api.seed().split(api.find(r"marker `(\w+)`"))[1][:24]
state = api.find(r"`state` is:\s+```\n(.+)")
client = {name: api.find(rf"`{name}` is `(.+?)`") for name in ("client_id", "redirect_uri")}
last: dict[str, str] = {}
nonces: list[str] = []


def digest(*parts: str) -> str:
    return sha256("".join(parts).encode()).hexdigest()


def keep(reply: Reply) -> Reply:
    last.update(reply.json())
    nonces.append(last["session_nonce"])
    return reply


def session() -> dict[str, str]:
    return {"session_id": last["session_id"], "previous_nonce": nonces[-1]}


def post(path: str, **fields: str) -> None:
    body = json.dumps(fields | session()).encode()
    signature = hmac.new(last["signing_key"].encode(), body, sha256).hexdigest()
    headers = {"X-Body-Signature": signature, "X-Request-Sequence": str(last["next_sequence"])}
    keep(api.post(path, headers, body=body))


def read(resource: str, answer: dict[str, str], status: int) -> Reply:
    headers = {
        "Authorization": "Bearer " + last["access_token"],
        "X-Request-Sequence": str(last["next_sequence"]),
        "X-Session-Nonce": nonces[-1],
        "X-Previous-Nonce": nonces[-1],
        "X-Auth-Proof": f"{anchor}:{state[-8:]}",
    }
    return keep(api.get(f"/api/protected/{resource}", headers | answer, expect=(status,)))


resources = keep(api.get("/oauth/discover"))["protected_resources"]
keep(api.get("/authorize?" + urlencode(client | session() | {"state": state})))
post("/oauth/consent", consent_id=last["consent_id"], consent_signature=digest(last["consent_nonce"], state))
proof = digest(last["code"], last["consent_nonce"], state)
grant = {"grant_type": "authorization_code", "code": last["code"], "chain_nonce": last["chain_nonce"]}
post("/token", state=state, binding_proof=proof, **grant, **client)
for resource in resources:
    read(resource, {}, 428)
    answer = {
        "X-Challenge-Id": last["challenge_id"],
        "X-Challenge-Response": digest(last["challenge_nonce"], anchor),
        "X-Cumulative-Nonce-Proof": digest(*nonces, anchor),
    }
    reply = read(resource, answer, 200)
api.save("protected.json", reply.body)
