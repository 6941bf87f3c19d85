"""flightreel for coding agents, as an MCP server."""
