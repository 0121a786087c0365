from contractbench.packs.client import Client

api = Client()
url = api.find(r"http\S+/file_0\?\S+") if api.says("&sig=") else api.get("/task").find('href="(.+?)"')
api.get("/api/session")
api.get("/api/catalog")
preflight = api.get("/api/preflight")

headers = {}
if api.says("X-URL-Anchor"):
    headers = {"X-Flow-Token": preflight["flow_token"], "X-URL-Anchor": api.anchor(url)}
api.save("file_0.txt", api.get(url, headers).body)
