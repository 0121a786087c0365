from contractbench.packs.tool_client import ToolClient


async def solve(agent: ToolClient) -> None:
    await agent.call("open", url=agent.find(r"(http://\S+/requests)"))
    title = agent.see("“(.+)”")
    await agent.click("Documents")
    link = agent.see(rf'(?s)"{title}".*?href: (\S+)')
    await agent.click("Requests")
    await agent.call("type", ref=agent.ref("Link"), text=link)
    await agent.click("Send reply")
