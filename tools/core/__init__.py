"""What every tool is built from: its definition, its caller, its limits, the ledger and the worker pool."""
