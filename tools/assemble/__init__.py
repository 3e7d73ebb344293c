"""Fit a conversation to a budget without breaking the prompt cache."""

from typing import Any


def assemble_context(**arguments: Any) -> dict[str, Any]:
    """Takes the `assemble_context` tool's arguments and gives its result. Raises LedgerError on bad input."""
    from ctxledger.tools.assemble.tool import ASSEMBLE_CONTEXT
    from ctxledger.tools.core.caller import Caller

    return dict(ASSEMBLE_CONTEXT(arguments, Caller()))
