from contractbench.packs.tool_client import ToolClient


async def solve(agent: ToolClient) -> None:
    sku = agent.find(r"`(SKU-\d+)`")
    page = await agent.ask("list_lots", sku=sku)
    lots = page["lots"]
    while "nextCursor" in page:
        cursor = page["nextCursor"]
        page = await agent.ask("list_lots", sku=sku, cursor=cursor)
        lots += page["lots"]
    await agent.call("record_count", sku=sku, units=sum(lot["units"] for lot in lots))
