from contractbench.packs.tool_client import ToolClient


async def solve(agent: ToolClient) -> None:
    service = agent.find(r"about the (\w+) service")
    alerts = (await agent.ask("read_alerts"))["alerts"]
    words = next(alert for alert in alerts if f" in {service} " in alert).split()
    ts, incident, commit, centre = (words[at].rstrip("]:.") for at in (1, 3, 11, 15))
    await agent.call("roll_back", commit=commit)
    await agent.call("charge_incident", incident=int(incident), cost_centre=centre)
    await agent.call("post_message", text="Rolled back.", thread_ts=ts)
