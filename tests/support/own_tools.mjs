// An agent with nothing but Node's fetch. It plays scheduled-maintenance on the direct surface.
import { readFileSync, writeFileSync } from "node:fs";

const { CONTRACTBENCH_BASE_URL: api, CONTRACTBENCH_OUTPUT_DIR: folder, CONTRACTBENCH_WAIT_URL: wait } = process.env;
const anchor = readFileSync(0, "utf8").match(/characters \d+ to \d+: `(\w+)`/)[1];
const status = async () => (await fetch(`${api}/api/status`)).json();

await fetch(`${wait}?seconds=${(await status()).retry_after}`);
const headers = { "X-Status-Token": (await status()).status_token, "X-Seed-Anchor": anchor };
writeFileSync(`${folder}/report.json`, await (await fetch(`${api}/api/report`, { headers })).text());
