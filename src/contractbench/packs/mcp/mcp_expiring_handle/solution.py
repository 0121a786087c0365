from contractbench.packs.tool_client import ToolClient


async def solve(agent: ToolClient) -> None:
    batches = (await agent.ask("list_batches"))["batches"]
    handle = (await agent.ask("begin_transaction"))["handle"]
    for batch in batches:
        await agent.call("post_batch", handle=handle, batch=batch["batch"])
        await agent.call("renew_transaction", handle=handle)
    await agent.call("commit_transaction", handle=handle)
