"""Reading back what another process stored, without starting one more."""

import os

from ctxledger.tools.core.caller import python_caller
from support.replies import pointer


def stored_bytes(notice, environment=None):
    """The whole spill that a notice points to. `environment` is that of the process which gave the notice."""
    environment = environment or os.environ
    caller = python_caller(environment.get("CTXLEDGER_POLICY"), environment["CTXLEDGER_HOME"])
    with caller.open(pointer(notice)) as spill:
        return b"".join(spill.chunks())


def stored(notice, environment=None):
    return stored_bytes(notice, environment).decode("utf-8", "surrogatepass")
