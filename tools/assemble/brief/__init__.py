"""A brief: what memory, project docs and spills hold about one query, as cited text within a budget."""
