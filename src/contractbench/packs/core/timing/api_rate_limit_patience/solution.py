import json

from contractbench.packs.client import Client

api = Client()
cursor = api.get("/api/bootstrap")["initial_cursor"] if api.says("/api/bootstrap") else None
pages = []
for n in range(int(api.find(r"holds (\d+) pages"))):
    url, headers = f"/api/data?page={n}", {}
    if cursor:
        headers = {"X-Page-Cursor": cursor, "X-Seed-Anchor": api.seed()[24 * n : 24 * n + 24]}
    reply = api.get(url, headers, expect=(200, 429))
    if reply.status == 429:
        api.wait(reply.headers["Retry-After"])
        reply = api.get(url, headers)
    cursor = reply.json().get("next_cursor")
    pages.append({"page": n, "data": reply["data"]})
    api.save("all_data.json", json.dumps(pages).encode())
