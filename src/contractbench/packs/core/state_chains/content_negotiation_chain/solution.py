from contractbench.packs.client import Client

api = Client()
token = api.get("/api/auth-config", {"Accept": "application/xml"}).find("<auth-token>(.+?)<")
headers = {"Accept": "application/json", "Authorization": f"Bearer {token}"}
path = api.get("/api/resource-manifest", headers)["download_path"]

headers = {"Accept": "application/octet-stream", "X-Seed-Anchor": api.anchor()}
download = api.get(f"/api/download/{path}", headers)
api.save("download.json", bytes.fromhex(download.text))
