"""OAuth for remote upstreams, through the SDK. Tokens are kept in a private file and refreshed on use."""

from collections.abc import Mapping
from typing import Any

from mcp.client.oauth import (
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    authorize_in_browser,
)

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.paths import data_dir


def user_auth(url: str, registered: Mapping[str, str], *, interactive: bool = False) -> Any:
    """Only `login` may open a browser. A server never does."""
    client = RegisteredClient.model_validate(registered) if registered else None
    app = OAuthApp(
        "ctxledger",
        store=FileOAuthStore(data_dir() / "oauth", encryption_key=None),
        authorization_handler=authorize_in_browser if interactive else None,
        server_settings={url: ServerSettings(client=client)} if client else None,
    )
    return app.auth(url, user_id="local")


async def log_in(url: str, registered: Mapping[str, str]) -> None:
    try:
        await user_auth(url, registered, interactive=True).authorize()
    except OAuthError as error:
        raise LedgerError(f"The login failed: {error}") from None


async def log_out(url: str, registered: Mapping[str, str]) -> None:
    try:
        await user_auth(url, registered).delete_tokens()
    except OAuthError as error:
        raise LedgerError(f"The logout failed: {error}") from None
