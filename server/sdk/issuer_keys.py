"""The public keys of an identity provider, found by discovery and kept fresh.

PyJWT's own client does no discovery, blocks while it fetches, and retries a failing provider for every token.
"""

import math
import time
from contextlib import suppress

import anyio
import httpx2
from jwt import PyJWK, PyJWKSet, PyJWKSetError
from mcp.client.auth.utils import build_oauth_authorization_server_metadata_discovery_urls as discovery_urls

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.policies.urls import is_secure_url
from ctxledger.tools.text.jsonvalues import Json

_PAUSE_SECONDS = 1  # between two fetches, however many tokens name unknown keys
_TIMEOUT_SECONDS = 5
_TRUSTED_INTERVALS = 10  # while the provider is down, its keys outlast this many refreshes


class IssuerUnavailableError(Exception):
    """Nobody can tell whether a token is good."""


class IssuerKeys:
    def __init__(self, issuer: str, refresh_seconds: float) -> None:
        self.issuer = issuer
        self.refresh_seconds = refresh_seconds
        self._keys: list[PyJWK] = []
        self._problem = ""  # with the last fetch
        self._fetching = anyio.Lock()
        self._began = self._ended = self._succeeded = -math.inf  # when a fetch last did so

    @property
    def are_trusted(self) -> bool:
        return time.perf_counter() - self._succeeded < _TRUSTED_INTERVALS * self.refresh_seconds

    async def key(self, key_id: str | None) -> PyJWK | None:
        """None only if the provider has just said that it has no such key."""
        asked = time.perf_counter()  # on Windows, monotonic() is too coarse to tell whether a fetch began later
        if self.are_trusted and (key := self._find(key_id)):
            return key
        async with self._fetching:
            has_just_failed = self._problem and asked < self._ended + _PAUSE_SECONDS
            if self._began <= asked and not has_just_failed:  # an earlier fetch may have missed a new key
                await self._refresh()
        if self._problem:
            raise IssuerUnavailableError
        return self._find(key_id)

    def has(self, key: PyJWK) -> bool:
        return any(each.key_id == key.key_id and each.key == key.key for each in self._keys)

    async def refresh_if_due(self) -> None:
        """Without trusted keys it is always due: the replica is not ready, so no token may come to cause a fetch."""
        async with self._fetching:
            if not self.are_trusted or time.perf_counter() - self._began >= self.refresh_seconds:
                await self._refresh()

    def _find(self, key_id: str | None) -> PyJWK | None:
        if key_id is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == key_id), None)

    async def _refresh(self) -> None:
        await anyio.sleep(max(0, self._ended + _PAUSE_SECONDS - time.perf_counter()))
        began, problem = time.perf_counter(), ""
        try:
            with anyio.fail_after(_TIMEOUT_SECONDS):
                self._keys = await anyio.to_thread.run_sync(_fetch_keys, self.issuer, abandon_on_cancel=True)
            self._succeeded = began
        except (LedgerError, OSError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            problem = str(error) or "It did not answer in time."
        if problem and problem != self._problem:
            warn(f"Cannot fetch the keys of {self.issuer}: {problem}")
        self._began, self._ended, self._problem = began, time.perf_counter(), problem


def _fetch_keys(issuer: str) -> list[PyJWK]:
    with httpx2.Client(timeout=_TIMEOUT_SECONDS) as client:  # it follows no redirect, so https stays https
        url = _keys_url(client, issuer)
        published = _object_at(client, url)
    if not isinstance(published.get("keys"), list):
        raise LedgerError(f"{url} gave no key set.")
    try:
        return [key for key in PyJWKSet.from_dict(published) if key.public_key_use in ("sig", None)]
    except PyJWKSetError:  # every key has been withdrawn
        return []


def _keys_url(client: httpx2.Client, issuer: str) -> str:
    problem = "It gave no discovery document with a jwks_uri."
    for url in discovery_urls(issuer, issuer):
        metadata = _object_at(client, url)
        if "jwks_uri" not in metadata:
            continue
        if metadata.get("issuer") != issuer:
            problem = f"It calls itself {metadata.get('issuer')!r}, and http.oidc.issuer must be exactly that."
        elif not is_secure_url(str(metadata["jwks_uri"])):
            problem = "Its jwks_uri is not an https URL."
        else:
            return str(metadata["jwks_uri"])
    raise LedgerError(problem)


def _object_at(client: httpx2.Client, url: str) -> Json:
    """Empty if the answer is anything but a JSON object."""
    response = client.get(url)
    with suppress(ValueError):
        if response.is_success and isinstance(value := response.json(), dict):
            return value
    return {}
