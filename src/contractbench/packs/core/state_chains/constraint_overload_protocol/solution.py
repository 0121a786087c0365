from contractbench.packs.client import Client

api = Client()
token = api.get("/api/session")["session_token"]
catalog = api.get("/api/catalog")
checksum = api.get("/api/checksum")["checksum"]
entry = next(each for each in catalog["resources"] if each["status"] == "available")
headers = {
    "X-Session-Token": token,
    "X-Catalog-Version": catalog["catalog_version"],
    "X-Constraint-Anchor": api.anchor(),
}
body = {"resource_id": "file_0", "version": entry["version"]}
api.save("file_0.txt", api.post(f"/api/download?format=binary&checksum={checksum}", headers, body=body).body)
