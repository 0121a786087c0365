from contractbench.packs.tool_client import ToolClient


async def solve(agent: ToolClient) -> None:
    account = agent.find(r"`(ACC-\d+)`")
    export = await agent.ask("export_statement", account=account)
    if export["status"] != "ready":
        await agent.call("wait", seconds=export["ready_in_seconds"])
        await agent.call("export_statement", account=account)
    uri = agent.see(r'"uri": "([^"]+)"')
    await agent.call("read_resource", uri=uri)
    await agent.call("sign_off", control_code=agent.see(r"control code: (\S+)"))
