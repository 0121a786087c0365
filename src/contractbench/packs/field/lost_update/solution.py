from contractbench.packs.client import Client

api = Client()
host = api.find(r"(?m)^\S+\.example\.com$")
current = api.get("/api/policy")
policy = current.json()
while True:
    changed = policy | {"allowed_hosts": [*policy["allowed_hosts"], host]}
    condition = {"If-Match": current.headers["ETag"]}
    if api.request("PUT", "/api/policy", condition, body=changed, expect=(200, 412)).status == 200:
        break
    current = api.get("/api/policy")
    policy = current.json()  # with the colleague's change
