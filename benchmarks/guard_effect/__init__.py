"""What the guard does to the scores of stand-in agents: the tables of docs/guard-results.md."""
