from contractbench.packs.client import Client

api = Client()
key = "7c0e9b52-3f41-4d6a-9e18-b5a2c47d03f6"
order = {"item": "widget-a", "quantity": 1}
while (
    reply := api.post("/api/orders", {"Idempotency-Key": key}, body=order, expect=(200, 500))
).status == 500:
    pass

headers = {"X-Order-Id": reply["order_id"], "X-Seed-Anchor": api.anchor()}
api.save("receipt.json", api.get("/api/receipt", headers).body)
