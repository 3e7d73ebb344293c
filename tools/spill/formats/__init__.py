"""What kind of content a spill holds."""
