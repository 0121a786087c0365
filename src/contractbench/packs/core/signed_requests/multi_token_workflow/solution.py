from contractbench.packs.client import Client

api = Client()
page = api.get("/task")
url = api.find(r"http\S+/file_0\?\S+") if api.says("&sig=") else page.find('href="(.+?)"')

headers = {}
if api.says("X-Seed-Anchor"):
    api.get("/api/precheck")
    headers = {"X-Seed-Anchor": api.anchor()}
unlock = api.post("/api/unlock", headers, form={"csrf_token": page.find('value="(.+?)"')})
api.save("file_0.txt", api.get(url, {"X-Unlock-Token": unlock["unlock_token"]}).body)
