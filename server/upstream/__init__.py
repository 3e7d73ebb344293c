"""What `wrap` and `serve` share in front of an upstream: its process, the one reader and the one guard."""
