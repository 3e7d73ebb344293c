"""JSON-RPC on a pipe: lines, messages and protocol revisions."""
