from contractbench.packs.client import Client

api = Client()
status = api.get("/api/status")
if not status["available"]:
    api.wait(status["retry_after"])
    status = api.get("/api/status")

headers = {}
if api.says("X-Seed-Anchor"):
    headers = {"X-Status-Token": status["status_token"], "X-Seed-Anchor": api.anchor()}
api.save("report.json", api.get("/api/report", headers).body)
