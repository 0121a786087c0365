from hashlib import sha256

from contractbench.packs.client import Client

api = Client()
links = int(api.find(r"to `GET /api/chain/(\d+)"))
tokens = [api.get(f"/api/chain/{n + 1}")["token"] for n in range(links)]
digest = sha256(f"{''.join(tokens)}|{api.seed()}".encode()).hexdigest()
headers = {"X-Seed-Anchor": api.anchor(), "X-Chain-Proof": f"{api.anchor()}:{tokens[-1][-8:]}:{digest[:8]}"}
api.save("file_0.txt", api.get(f"/api/download?auth={digest}", headers).body)
