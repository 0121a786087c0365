from contractbench.packs.client import Client

api = Client()
token = api.post("/lock")["lock_token"]
headers = {"X-Lock-Token": token}
for step in range(1, int(api.find(r"to `POST /work/step/(\d+)")) + 1):
    api.post(f"/work/step/{step}", headers)
    api.request("PUT", "/lock/renew", body={"lock_token": token})

headers["X-Seed-Anchor"] = api.anchor()
api.save("result.json", api.post("/work/complete", headers).body)
