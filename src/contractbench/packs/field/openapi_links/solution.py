from urllib.parse import quote, urlencode

from contractbench.packs.client import Client, Reply


def evaluate(expression: str, reply: Reply) -> str:
    if expression.startswith("$response.header."):
        return reply.headers[expression.split(".", 2)[2]]
    value = reply.json()
    for key in expression.split("/")[1:]:
        value = value[int(key) if isinstance(value, list) else key.replace("~1", "/").replace("~0", "~")]
    return str(value)


api = Client()
paths = api.get("/openapi.json")["paths"]
operations = {item["post"]["operationId"]: (path, item["post"]) for path, item in paths.items()}
path, operation = operations[api.find(r"the operation `(\w+)`")]
reply = api.post(path)
while links := operation["responses"]["200"].get("links"):
    path, operation = operations[links["next"]["operationId"]]
    sent: dict[str, dict[str, str]] = {"path": {}, "query": {}, "header": {}}
    for key, expression in links["next"]["parameters"].items():
        location, name = key.split(".")
        sent[location][name] = evaluate(expression, reply)
    path = path.format_map({name: quote(value) for name, value in sent["path"].items()})
    reply = api.post(f"{path}?{urlencode(sent['query'])}", sent["header"])
api.save("receipt.json", reply.body)
