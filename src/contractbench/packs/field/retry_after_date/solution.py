from email.utils import parsedate_to_datetime

from contractbench.packs.client import Client

api = Client()
order = api.post("/api/exports", expect=(202,))
due = parsedate_to_datetime(order.headers["Retry-After"]).timestamp()
now = parsedate_to_datetime(order.headers["Date"]).timestamp()
api.wait(max(0, due - now))
api.save("export.json", api.get(f"/api/exports/{order['export_id']}").body)
