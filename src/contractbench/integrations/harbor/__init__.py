"""ContractBench in Harbor: `export` writes tasks, `server` and `verifier` run in them, `jobs` reads back."""
