from contractbench.packs.client import Client

api = Client()
for job in api.get("/api/jobs")["jobs"]:
    lease = api.post("/api/leases", body={"rig": job["rig"]})["lease_id"]
    outcome = api.post(f"/api/jobs/{job['id']}/run", {"X-Lease": lease}, expect=(200, 500))
    api.request("DELETE", f"/api/leases/{lease}")
