"""What a door does in its first idle moment, so that neither its start nor its first calls wait for it."""

from contextlib import suppress
from importlib import import_module

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller

IDLE_AFTER = 0.3  # seconds from start-up until `warm_up` no longer competes with the host's first requests
_LARGE_BLOCK = 2 * 1024 * 1024  # bytes; several times the buffers that are in use at once


def warm_up(caller: Caller) -> None:
    """Delete expired spills, and load what the first calls will need."""
    from ctxledger.tools.spill.formats.column_types import compile_patterns  # not at start-up

    _have_buffers_reused()
    for module in ("ctxledger.tools.spill.pointers", "tempfile", "ctxledger.tools.spill.result"):
        import_module(module)
    compile_patterns()
    with suppress(LedgerError):  # the first spill reports storage that cannot be used
        caller.store.prune(caller.policy.spill)


def _have_buffers_reused() -> None:
    """Allocate a large block and free it, after which glibc keeps smaller ones for reuse (see M_MMAP_THRESHOLD).

    Until then it gets fresh pages from the system for each read of a pipe and for many chunks of a large result.
    """
    bytes(_LARGE_BLOCK)
