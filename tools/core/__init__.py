"""What every tool is built from: its definition, its caller and the limits of its reply."""
