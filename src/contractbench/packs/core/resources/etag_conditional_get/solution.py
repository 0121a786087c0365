from contractbench.packs.client import Client

api = Client()
tag = api.get("/api/resource").headers["ETag"]
unchanged = api.get("/api/resource", {"If-None-Match": tag}, expect=(304,))
headers = {"X-Confirmation-Token": unchanged.headers["X-Confirmation-Token"], "X-Seed-Anchor": api.anchor()}
api.save("result.json", api.get("/api/confirm", headers).body)
