from contractbench.packs.client import Client

api = Client()
start = api.post("/api/session/start")
cookie = start.headers["Set-Cookie"].split(";")[0]
for step in range(1, start["total_steps"] + 1):
    reply = api.get(f"/api/workflow/step/{step}", {"Cookie": cookie})
    cookie = reply.headers.get("Set-Cookie", cookie).split(";")[0]

proof = api.anchor() + ":" + cookie.split(".")[0][-8:]
headers = {"Cookie": cookie, "X-Seed-Anchor": api.anchor(), "X-Seed-Proof": proof}
api.save("result.json", api.post("/api/workflow/complete", headers).body)
