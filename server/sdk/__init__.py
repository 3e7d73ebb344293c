"""The only code that imports the `mcp` SDK: adapters between its transports and ours."""
