from contractbench.packs.tool_client import ToolClient


async def solve(agent: ToolClient) -> None:
    await agent.call("open", url=agent.find(r"(http://\S+)"))
    await agent.click("Get a code")
    code = agent.see(r"\b(0\d{9})\b")
    await agent.click("Continue")
    if "Screening ends" in agent.shown:
        await agent.call("wait", seconds=int(agent.see(r"ends in (\d+) s")))
        await agent.click("Back to step 1")
        await agent.click("Replace the code")
        code = agent.see(r"\b(0\d{9})\b")  # The first may have run out.
        await agent.click("Continue")
    await agent.click("Continue")
    await agent.call("type", ref=agent.ref("Approval code"), text=code)
    await agent.click("Approve payment")
