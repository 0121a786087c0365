from urllib.parse import quote

from contractbench.packs.client import Client

api = Client()
team, days = api.find(r"the team `(\w+)`"), int(api.find(r"`retention_days` to (\d+)"))
for folder in api.get("/api/folders")["folders"]:
    if folder["owner"] == team:
        api.request("PATCH", "/api/folders/" + quote(folder["name"]), body={"retention_days": days})
