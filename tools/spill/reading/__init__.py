"""Reading a spill back: pages and grep."""
