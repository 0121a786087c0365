import hmac
from hashlib import sha256

from contractbench.packs.client import Client

api = Client()
anchor = api.anchor()
nonce = api.get("/handshake/challenge")["nonce"]
signed = {"nonce": nonce, "signature": hmac.new(anchor.encode(), nonce.encode(), sha256).hexdigest()}
certificate = api.post("/handshake/sign", {"X-Seed-Anchor": anchor}, body=signed)["certificate"]

pin = sha256(certificate.encode()).hexdigest()
headers = {"X-Client-Cert": certificate, "Authorization": f"Bearer {pin}"}
for fragment in range(1, int(api.find(r"(\d+) fragments")) + 1):
    headers["X-Request-Token"] = api.get(f"/api/data/{fragment}", headers)["next_request_token"]
result = api.post("/api/complete", headers, body={"seed_anchor": anchor})
api.save("handshake_result.json", result.body)
