"""Apply each lossless form to a text, and keep the outcome if it is worth it."""

from typing import NamedTuple

from ctxledger.tools.spill.repack import snapshot
from ctxledger.tools.spill.repack.data import repack_data
from ctxledger.tools.spill.repack.padding import repack_padding
from ctxledger.tools.tokens.estimate import estimate_tokens

_LEAST_SAVING = 0.1  # of the tokens; for less, the form that the upstream chose is the better one
_LABEL_TOKENS = 8  # what saying that it was repacked adds to the pointer


class Repacked(NamedTuple):
    text: str
    legend: str  # what a reader must be told about the form, if it does not explain itself


def repack(text: str) -> Repacked | None:
    """None if that would not save a tenth."""
    shortened = snapshot.repack_snapshot(text)
    legend = "" if shortened == text else snapshot.LEGEND
    packed = repack_padding(repack_data(shortened))
    if packed == text:
        return None
    tokens = estimate_tokens(packed + legend) + _LABEL_TOKENS
    return Repacked(packed, legend) if tokens <= (1 - _LEAST_SAVING) * estimate_tokens(text) else None
