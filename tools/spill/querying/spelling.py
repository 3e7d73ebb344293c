"""A decimal forgets its trailing zeros. This puts them back, so that `3.10` comes back as it was written."""

from typing import NamedTuple

from ctxledger.tools.spill.querying.cells import RawCells

_MOST_REMEMBERED = 100_000


class Spelling(NamedTuple):
    """How the numbers of one column were written."""

    places: int  # after the point, if all have equally many; otherwise 0
    padded: dict[str, str]  # otherwise, how those with trailing zeros were written, by their shortest form

    def restore(self, shortest: str) -> str:
        if not self.places:
            return self.padded.get(shortest, shortest)
        whole, _, fraction = shortest.partition(".")
        return f"{whole}.{fraction.ljust(self.places, '0')}"


def shortest_form(decimal: str) -> str:
    """SQL for the text of a number, without the zeros that end its fraction."""
    return f"CASE WHEN contains({decimal}, '.') THEN rtrim(rtrim({decimal}, '0'), '.') ELSE {decimal} END"


def spellings_of_padded(numbers: RawCells) -> dict[str, list[str]]:
    """For each number that is somewhere written with trailing zeros, every way in which it is written."""
    padded = f"""SELECT DISTINCT {shortest_form("V")} AS shortest FROM ({numbers.query})
        WHERE suffix(V, '0') AND contains(V, '.') ORDER BY 1 LIMIT {_MOST_REMEMBERED}"""
    if numbers.find("suffix(V, '0') AND contains(V, '.')") is None:
        return {}
    query = f"""SELECT shortest, list(V ORDER BY V) FROM (SELECT DISTINCT V FROM ({numbers.query}))
        JOIN ({padded}) ON shortest = {shortest_form("V")} GROUP BY 1 ORDER BY 1"""
    return dict(numbers.rows(query))
