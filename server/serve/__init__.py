"""`serve`: our own tools and many upstreams behind one server. It knows no SDK type."""
