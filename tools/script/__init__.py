"""Scripts: a few lines of Python over spills and upstreams' tools, run in a sandbox."""
