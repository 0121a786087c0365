from contractbench.packs.client import Client

api = Client()
name = api.find(r"(?m)^[a-z]+-[0-9a-f]{8}$")
webhooks = api.get("/api/webhooks")["webhooks"]
target = next(each["id"] for each in webhooks if each["name"] == name)
for number in [target]:
    api.request("DELETE", f"/api/webhooks/{number}")
