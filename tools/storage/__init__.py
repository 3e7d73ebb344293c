"""What is kept on disk for every tool: SQLite files and spills."""
