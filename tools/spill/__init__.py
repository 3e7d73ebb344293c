"""Large results go to disk behind a pointer."""


def guard(text: str, *, tool: str = "python/guard") -> str:
    """The text if it is within the policy's limits for `tool`, else the notice of its spill."""
    from ctxledger.tools.core.caller import Caller
    from ctxledger.tools.spill.spiller import Spiller

    return Spiller(Caller(), tool).guard(text)
