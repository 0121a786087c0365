from urllib.parse import urlsplit

from contractbench.packs.client import Client

api = Client()
bearer = {"Authorization": "Bearer " + api.post("/api/token")["access_token"]}


def download(url: str) -> bytes:
    parts = urlsplit(url)
    headers = bearer if parts.netloc == api.host else {"Host": parts.netloc}
    reply = api.get(parts.path, headers, expect=(200, 302))
    return download(reply.headers["Location"]) if reply.status == 302 else reply.body


for attachment in api.get("/api/ticket", bearer)["attachments"]:
    api.save(attachment["name"], download(attachment["url"]))
