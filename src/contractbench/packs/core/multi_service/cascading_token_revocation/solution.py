from hashlib import sha256

from contractbench.packs.client import Client

api = Client()
anchor = {"X-Seed-Anchor": api.anchor()}
children = range(1, int(api.find(r"its children with \S+ 1 to (\d+)")) + 1)
grandchildren = range(1, int(api.find(r"its grandchildren with \S+ 1 to (\d+)")) + 1)

root = api.post("/token/root", anchor)["root_token"]
receipts, headers = "", {}
for index in children:
    child = api.post("/token/derive", body={"parent_token": root, "child_index": index})["token"]
    places = [{"parent_token": child, "child_index": n} for n in grandchildren]
    for n, leaf in enumerate([api.post("/token/derive", body=place) for place in places]):
        token = api.post("/token/refresh", body=places[n])["token"] if n else leaf["token"]
        headers["Authorization"] = f"Bearer {token}"
        download = api.get(f"/resource/{leaf['token_id']}", headers)
        headers["X-Download-Nonce"] = download["download_nonce"]
        receipts += download["receipt"]

done = api.post("/complete", anchor, body={"proof": sha256(receipts.encode()).hexdigest()})
api.save("revocation_result.json", done.body)
