"""Text and JSON, as they are stored, read and shown."""
