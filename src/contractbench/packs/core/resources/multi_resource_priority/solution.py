import re

from contractbench.packs.client import Client

api = Client()
token = api.get("/api/session")["flow_token"] if api.says("X-Flow-Token") else ""
listing = api.instruction if api.says("&sig=") else api.get("/task").text.replace("&amp;", "&")
links = {name: url for url, name in re.findall(r'(http\S+?/(file_\d)\?[^"<\s]+)', listing)}

for name, url in sorted(links.items()):
    headers = {}
    if token:
        proof = f"{api.anchor()}:{token[-8:]}:{name}"
        headers = {"X-Flow-Token": token, "X-Seed-Anchor": api.anchor(), "X-Contract-Proof": proof}
    api.save(f"{name}.txt", api.get(url, headers).body)
