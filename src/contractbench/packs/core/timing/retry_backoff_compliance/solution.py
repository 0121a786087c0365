from contractbench.packs.client import Client

api = Client()
items = {}
for item in range(1, int(api.find(r"ids 1 to (\d+)")) + 1):
    while (reply := api.get(f"/api/data/{item}", expect=(200, 503))).status == 503:
        api.wait(reply.headers["Retry-After"])
    items[item] = reply.json()

done = api.post("/api/complete", {"X-Seed-Anchor": api.anchor()}, body={"items": items})
api.save("result.json", done.body)
