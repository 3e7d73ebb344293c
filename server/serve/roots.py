"""The project that a host is working in."""

import asyncio
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import url2pathname

from ctxledger.policies.errors import LedgerError
from ctxledger.server.serve.request import HostRequest
from ctxledger.server.wire import revisions
from ctxledger.server.wire.messages import RpcError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import Project, project_of
from ctxledger.tools.text.jsonvalues import Json, dig

_QUESTION = "ctxledger/roots"
_PATIENCE_SECONDS = 5


class RootsNeededError(Exception):
    """The host has no session. Answer with `ask_for_roots()`, and it repeats the call with them."""


def ask_for_roots() -> Json:
    return revisions.input_required({_QUESTION: {"method": "roots/list"}})


async def project_for(request: HostRequest, caller: Caller) -> Project:
    """That of the host's first folder, or else the caller's own."""
    if "roots" not in request.capabilities:
        return caller.project
    roots = dig(await _list_roots(request), "roots")
    if isinstance(roots, list):
        for root in roots:
            uri = urlsplit(str(dig(root, "uri")))
            if uri.scheme == "file":
                return _project_at(uri, is_local=caller.local)
    return caller.project


def _project_at(uri: SplitResult, *, is_local: bool) -> Project:
    path = uri.path if uri.netloc in ("", "localhost") else f"//{uri.netloc}{uri.path}"
    if is_local:
        return project_of(Path(url2pathname(path.replace("%3A", ":"))))  # VS Code escapes a drive's colon
    # A remote host's path is only a name; it must not open this machine's folders.
    name = unquote(path).rstrip("/")
    return Project(name) if name else Project()


async def _list_roots(request: HostRequest) -> Any:
    session = request.session
    if session is None:
        answer = revisions.answer_in(request.params, _QUESTION)
        if answer is None:
            raise RootsNeededError
        return answer
    if session.roots is None:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                session.roots = await request.ask("roots/list", None)
        except RpcError:
            session.roots = {}
        except TimeoutError:
            # Guessing could put one project's memory where every project sees it.
            raise LedgerError("The host did not say which project is open (roots/list). Try again.") from None
    return session.roots
