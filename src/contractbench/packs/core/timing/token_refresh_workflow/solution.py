from contractbench.packs.client import Client

api = Client()
token = api.get("/task").find(r'id="token">(\w+)')
headers = {"Authorization": f"Bearer {token}"}
item = api.get("/api/list", headers)["items"][0]["id"]
api.get(f"/api/select/{item}", headers)

if api.says("X-Download-Proof"):
    new = api.post("/api/refresh", headers)
    headers["Authorization"] = f"Bearer {new['token']}"
    headers["X-Download-Proof"] = f"{api.anchor()}:{new['token'][-8:]}:r{new['generation']}"
api.save("file_0.txt", api.get("/api/download", headers).body)
