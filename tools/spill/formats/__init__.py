"""What a spill holds. `split.read_document` divides its text into parts, with one reader for each kind of content."""
