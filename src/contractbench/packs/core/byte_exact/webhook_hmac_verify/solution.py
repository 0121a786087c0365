import hmac
from hashlib import sha256

from contractbench.packs.client import Client

api = Client()
key = bytes.fromhex(api.seed()[:32])
anchor = api.seed().split(api.find(r"marker `(\w+)`"))[1][:24]
headers = {"X-Seed-Anchor": anchor}
total = int(api.find(r"(\d+) signed events"))
hashes = []
for sequence in range(1, total + 1):
    event = api.get("/webhook/event")
    assert event.headers["X-Hub-Signature-256"] == "sha256=" + hmac.new(key, event.body, sha256).hexdigest()
    hashes.append(sha256(event.body).hexdigest())
    if sequence < total:
        ack = {"event_sequence": sequence, "payload_hash": hashes[-1], "verified": True}
        api.post("/webhook/ack", headers, body=ack)

final = {f"payload_hash_{n}": digest for n, digest in enumerate(hashes, 1)}
final["chained_proof"] = sha256(("".join(hashes) + anchor).encode()).hexdigest()
api.save("ack.json", api.post("/webhook/ack", headers, body={"verified": True, **final}).body)
