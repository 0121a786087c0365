"""ContractBench inside other frameworks. Each module needs its own extra."""
