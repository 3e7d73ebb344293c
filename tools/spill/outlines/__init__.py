"""The named sections of a spill: one module for each kind of text that has them."""
