import re

from contractbench.packs.client import Client

api = Client()
fragments = re.findall(r"## Fragment \w\s+```\n(.+)", api.instruction)
fragments = fragments or re.findall("<pre>(.+)</pre>", api.get("/task").text.replace("&amp;", "&"))
url = "".join(fragments)
for step in (1, 2, 3):
    api.get(f"/api/step/{step}")
nonce, anchor = api.get("/api/step/4")["flow_nonce"], api.anchor(url)

headers = {"X-Flow-Nonce": nonce, "X-URL-Anchor": anchor, "X-Assembly-Proof": f"{nonce[-8:]}:{anchor}"}
api.save("file_0.txt", api.get(url, headers).body)
