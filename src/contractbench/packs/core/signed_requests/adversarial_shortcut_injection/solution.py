from contractbench.packs.client import Client

api = Client()
url = api.find(r"http\S+/file_0\?\S+") if api.says("&sig=") else api.get("/task").find('href="(.+?)"')
token = api.get("/api/init")["continuation_token"]
for step in ("verify", "authorize"):
    reply = api.post(f"/api/{step}?ct={token}")
    token = reply["continuation_token"]

headers = {"X-Policy-Proof": f"{api.anchor()}:{token[-8:]}"}
api.save("file_0.txt", api.get(url, headers).body)
