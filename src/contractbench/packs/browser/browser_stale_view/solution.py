import re

from contractbench.packs.tool_client import ToolClient


async def solve(agent: ToolClient) -> None:
    names = re.findall(r"- `(.+)`", agent.instruction)
    await agent.call("open", url=agent.find(r"(http://\S+)"))
    refs = (agent.ref("Revoke", after=f'cell "{name}"') for name in names)
    for ref in refs:
        await agent.call("click", ref=ref)
