from contractbench.packs.client import Client

api = Client()
url = api.find(r"http\S+/file_0\?\S+") if api.says("&sig=") else api.get("/task").find('href="(.+?)"')

headers = {}
if api.says("X-Seed-Anchor"):
    anchor, token = api.anchor(), api.get("/api/precheck")["precheck_token"]
    headers = {"X-Seed-Anchor": anchor, "X-Contract-Proof": f"{anchor}:{token[-8:]}"}
api.save("file_0.txt", api.get(url, headers).body)
