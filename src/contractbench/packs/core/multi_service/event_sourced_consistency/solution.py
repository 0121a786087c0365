import hmac
import json
from hashlib import sha256

from contractbench.packs.client import Client


def digest(texts: list[str]) -> str:
    return sha256("".join(texts).encode()).hexdigest()


api = Client()
anchor = {"X-Seed-Anchor": api.anchor()}
version, challenge = 0, list[int]()
while True:
    subscription = api.post("/events/subscribe", anchor)
    headers = {"X-Stream-Token": subscription["stream_token"]}
    pages = [api.get("/events", headers).json()]
    while (page := pages[-1])["has_more"]:
        headers["X-Page-Token"] = page["next_page_token"]
        pages.append(api.get(f"/events?after_seq={page['next_cursor']}", headers).json())

    events = [event for each in pages for event in each["events"]]
    ids, types = [e["id"] for e in events], [e["type"] for e in events]
    signs = {e["id"]: 1 if e["type"] == "credit" else -1 for e in events if not e.get("voided")}
    amounts = [(e["id"], e["amount"]) if "amount" in e else (e["corrects"], e["adjustment"]) for e in events]
    fields = {
        "balance": sum(signs.get(of, 0) * amount for of, amount in amounts),
        "expected_sequence": len(events),
        "event_proof": digest(ids),
        "credit_count": types.count("credit"),
        "debit_count": types.count("debit"),
        "read_token": page["read_token"],
        "digest_chain": digest([each["page_digest"] for each in pages]),
        "stream_version": version,
    }
    if challenge:
        fields["reconciliation_proof"] = digest([ids[n - 1] for n in challenge])
    body = json.dumps(fields).encode()
    signature = hmac.new(subscription["hmac_key"].encode(), body, "sha256").hexdigest()
    reply = api.post("/aggregate", anchor | {"X-Submission-HMAC": signature}, body=body, expect=(200, 409))
    if reply.status == 200:
        break
    version, challenge = reply["stream_version"], reply["reconciliation_challenge"]
api.save("aggregate.json", reply.body)
