from contractbench.packs.client import Client

api = Client()
form = {name: api.find(rf"`{name}`: `(.+)`") for name in ("client_id", "client_secret")}
form["grant_type"] = "client_credentials"
grant = api.post("/token", form=form)

headers = {"Authorization": "Bearer " + grant["access_token"], "X-Seed-Anchor": api.anchor()}
api.save("data.json", api.get("/api/data", headers).body)
