"""`contractbench guard`: a `Guard` between an MCP client and a server that it starts on standard streams."""
