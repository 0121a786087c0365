from contractbench.packs.client import Client

api = Client()
page = api.get("/api/page")
items = page["items"]
while not page["complete"]:
    cursor = page["next_cursor"]
    page = api.get(f"/api/page?cursor={cursor}")
    items += page["items"]

verified = api.post("/api/verify", {"X-Seed-Anchor": api.anchor()}, body={"collected": "".join(items)})
api.save("result.json", verified.body)
