"""What is kept on disk for every tool: SQLite files, spills and the ledger."""
