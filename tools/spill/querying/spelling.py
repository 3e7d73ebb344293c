"""A decimal forgets its trailing zeros. This puts them back, so that `3.10` comes back as it was written."""

from typing import NamedTuple

from ctxledger.tools.spill.querying.cells import RawCells

_MOST_REMEMBERED = 100_000


class Spelling(NamedTuple):
    """How the numbers of one column were written."""

    places: int  # the fewest that any has after the point
    padded: dict[str, str]  # how those that have more, and end in a zero, were written; by their shortest form

    def restore(self, shortest: str) -> str:
        if shortest in self.padded or not self.places:
            return self.padded.get(shortest, shortest)
        whole, _, fraction = shortest.partition(".")
        return f"{whole}.{fraction.ljust(self.places, '0')}"


def shortest_form(decimal: str) -> str:
    """SQL for the text of a number, without the zeros that end its fraction."""
    return f"CASE WHEN contains({decimal}, '.') THEN rtrim(rtrim({decimal}, '0'), '.') ELSE {decimal} END"


def spellings_of_padded(numbers: RawCells, places: int) -> dict[str, list[str]]:
    """For each number that is somewhere padded with zeros to more than `places`, every way in which it is written."""
    is_padded = f"suffix(V, '0') AND contains(V, '.') AND strlen(V) - strpos(V, '.') > {places}"
    if numbers.find(is_padded) is None:
        return {}
    padded = f"""SELECT DISTINCT {shortest_form("V")} AS shortest FROM ({numbers.query})
        WHERE {is_padded} ORDER BY 1 LIMIT {_MOST_REMEMBERED}"""
    query = f"""SELECT shortest, list(V ORDER BY V) FROM (SELECT DISTINCT V FROM ({numbers.query}))
        JOIN ({padded}) ON shortest = {shortest_form("V")} GROUP BY 1 ORDER BY 1"""
    return dict(numbers.rows(query))
