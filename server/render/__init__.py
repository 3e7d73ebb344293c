"""Tables for a terminal, and HTML pages."""
