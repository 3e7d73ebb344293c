"""Reading a spill back: pages, sections, grep and diffs. `reply` chooses among them."""
