from contractbench.packs.client import Client

api = Client()
fields = api.get("/api/integration/schema")["properties"]
shown = api.get("/api/integration").json()
settings = {name: shown[name] for name, field in fields.items() if not field.get("writeOnly")}
settings["endpoint"] = api.find(r"(?m)^https://\S+$")
api.request("PUT", "/api/integration", body=settings)
