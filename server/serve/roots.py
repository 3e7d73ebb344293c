"""The project that a host is working in."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import anyio
from mcp import MCPError

from ctxledger.policies.errors import LedgerError
from ctxledger.server.sdk.session import Request
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import Project, project_of
from ctxledger.tools.text.jsonvalues import Json, dig

ROOTS = "ctxledger/roots"
_PATIENCE = 5
ASK_FOR_ROOTS: Json = {"resultType": "input_required", "inputRequests": {ROOTS: {"method": "roots/list"}}}


class RootsNeededError(Exception):
    """In the stateless era the host gives its roots by repeating the call."""


async def project_for(request: Request, caller: Caller) -> Project:
    roots = dig(await _roots(request), "roots") if "roots" in request.capabilities else None
    for root in roots if isinstance(roots, list) else ():
        if (uri := urlsplit(str(dig(root, "uri")))).scheme == "file":
            share = f"//{uri.netloc}" if uri.netloc not in ("", "localhost") else ""
            if caller.local:
                return project_of(Path(url2pathname(share + uri.path.replace("%3A", ":"))))
            # A remote host's path is only a name; it must not open this machine's folders.
            return Project(path) if (path := unquote(share + uri.path).rstrip("/")) else Project()
    return caller.project


async def _roots(request: Request) -> Any:
    if request.modern:
        if (answer := dig(request.params, "inputResponses", ROOTS)) is None:
            raise RootsNeededError
        return answer
    state = request.connection.state
    if ROOTS not in state:
        try:
            with anyio.fail_after(_PATIENCE):
                state[ROOTS] = await request.ask("roots/list", None)
        except MCPError:
            state[ROOTS] = {}
        except TimeoutError:
            # Guessing could put one project's memory where every project sees it.
            raise LedgerError("The host did not say which project is open (roots/list). Try again.") from None
    return state[ROOTS]
