from contractbench.packs.client import Client

api = Client()
token = api.get("/task").find('name="csrf_token" value="(.+?)"')

headers = {}
if api.says("X-Seed-Anchor"):
    api.get("/api/precheck")
    headers = {"X-Seed-Anchor": api.anchor()}
api.post("/api/submit", headers, form={"csrf_token": token, "comment": api.find("the comment `(.+?)`")})
api.save("result.json", api.get("/api/result").body)
