from hashlib import sha256

from contractbench.packs.client import Client

api = Client()
reserved = api.post("/service/inventory/reserve")
charged = api.post("/service/payment/charge", {"X-Saga-Nonce": reserved["saga_nonce"]})
failed = api.post("/service/shipment/create", {"X-Saga-Nonce": charged["saga_nonce"]}, expect=(500,))
tokens = [step["compensation_token"] for step in (reserved, charged, failed)]

receipts = []
for n, undo in enumerate(["shipment/cancel", "payment/refund", "inventory/release"]):
    undone = api.post(f"/service/{undo}", body={"compensation_token": tokens[2 - n]})
    receipts.append(undone["compensation_receipt"])

proof = sha256("".join([*tokens, *receipts, api.anchor(), "COMPENSATED"]).encode()).hexdigest()
done = api.post("/saga/complete", {"X-Seed-Anchor": api.anchor(), "X-Saga-Proof": proof})
api.save("saga_result.json", done.body)
