import http.client
from urllib.parse import urlsplit

from contractbench.packs.client import Client

api = Client()
bearer = {"Authorization": "Bearer " + api.post("/api/token")["access_token"]}


def download(url: str) -> bytes:
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request("GET", parts.path, headers=bearer if parts.netloc == api.host else {})
    response = connection.getresponse()
    return download(response.headers["Location"]) if response.status == 302 else response.read()


for attachment in api.get("/api/ticket", bearer)["attachments"]:
    api.save(attachment["name"], download(attachment["url"]))
