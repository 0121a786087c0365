from contractbench.packs.client import Client

api = Client()
key = first = api.find(r"ck_live_\w+")
last = int(api.find(r"(\d+) steps"))
for step in range(1, last):
    reply = api.get(f"/api/step/{step}", {"X-API-Key": key})
    key = next((value for value in reply.headers.values() if value.startswith("ck_live_")), key)

headers = {"X-API-Key": key, "X-Key-Proof": f"{api.anchor()}:{first[-8:]}:{key[-8:]}"}
api.save("workflow_result.json", api.get(f"/api/step/{last}", headers).body)
