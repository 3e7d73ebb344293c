"""The resource server of MCP's authorization specification: its metadata, its challenges, and the check of a token."""

import time
from http import HTTPStatus
from urllib.parse import urlsplit

import jwt
from mcp.server.auth.middleware.bearer_auth import RequireAuthMiddleware
from mcp.server.auth.routes import build_resource_metadata_url
from mcp.shared.auth import ProtectedResourceMetadata
from msgspec import Struct
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ctxledger.policies.http import Oidc
from ctxledger.server.sdk.issuer_keys import IssuerKeys, IssuerUnavailableError
from ctxledger.server.serve.claims import guest_for, has_required_scopes, is_id_token, subject_claim_of
from ctxledger.server.serve.guest import Guest
from ctxledger.tools.text.jsonvalues import Json

_METADATA_PATH = "/.well-known/oauth-protected-resource"
# With a shared secret, whoever can check a token can also make one.
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_CLOCK_SKEW_SECONDS = 60  # the provider's clock may be ahead, and a new token must work at once
# Fixed words, since PyJWT's own may quote the token.
_FLAWS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired.",
    jwt.ImmatureSignatureError: "The token is not valid yet.",
    jwt.InvalidAudienceError: "The token is for another audience.",
    jwt.InvalidIssuerError: "The token is from another issuer.",
    jwt.InvalidAlgorithmError: "The token is not signed with an accepted algorithm.",
    jwt.InvalidSignatureError: "The token is not signed with a key that the issuer publishes.",
    jwt.MissingRequiredClaimError: "The token lacks an audience, an expiry or a subject.",
}


class Login(Struct, frozen=True):
    """What an accepted token said. The token itself is not kept."""

    guest: Guest
    claims: Json
    key: jwt.PyJWK
    audience: str

    @property
    def expires(self) -> int:
        return int(self.claims["exp"])


class SignIn:
    """The rules of one version of `http.oidc`."""

    def __init__(self, oidc: Oidc, endpoint: str, earlier: "SignIn | None") -> None:
        self._oidc = oidc
        self.keys: IssuerKeys = IssuerKeys(oidc.issuer, oidc.refresh_keys)
        if earlier and earlier.keys.issuer == oidc.issuer:
            self.keys = earlier.keys
            self.keys.refresh_seconds = oidc.refresh_keys
        self._metadata = ProtectedResourceMetadata.model_validate(
            {
                "resource": oidc.public_url,
                "authorization_servers": [oidc.issuer],
                "scopes_supported": oidc.scopes or oidc.required_scopes or None,
            }
        )
        public_path = urlsplit(oidc.public_url).path.rstrip("/")
        self.metadata_paths = {_METADATA_PATH + path for path in (public_path, endpoint, "")}
        # What a proxy puts before our paths: /team, if the endpoint is known as /team/mcp.
        self.prefix = public_path.removesuffix(endpoint) if public_path.endswith(endpoint) else ""

    def metadata(self) -> JSONResponse:
        return JSONResponse(self._metadata.model_dump(mode="json", exclude_none=True))

    async def check(self, token: str) -> Login | ASGIApp:
        """The login that a bearer token stands for, or the answer that refuses it."""
        if not token:
            return _Challenge(self._metadata)
        try:
            claims, key = await self._verified(token)
        except IssuerUnavailableError:  # a 401 would make the client throw a good token away
            return try_again("The identity provider's keys cannot be fetched.")
        except (jwt.PyJWTError, TypeError, ValueError) as error:  # the last two for a key or claim of the wrong type
            flaw = _FLAWS.get(type(error), "The token is not a well-formed JWT.")
            return _Challenge(self._metadata, (HTTPStatus.UNAUTHORIZED, "invalid_token", flaw))
        if is_id_token(claims):
            flaw = "This is an ID token. Send an access token."
            return _Challenge(self._metadata, (HTTPStatus.UNAUTHORIZED, "invalid_token", flaw))
        if not has_required_scopes(claims, self._oidc):
            flaw = f"The token needs these scopes: {' '.join(self._oidc.required_scopes)}"
            return _Challenge(self._metadata, (HTTPStatus.FORBIDDEN, "insufficient_scope", flaw))
        guest = guest_for(claims, self._oidc)
        if guest is None:
            return JSONResponse({"error": "The server's policy does not let this account in."}, HTTPStatus.FORBIDDEN)
        return Login(guest, claims, key, self._oidc.audience)

    def gives_the_same(self, login: Login) -> bool:
        """Whether these rules give a login what it got, perhaps under earlier ones."""
        is_for_us = (login.claims["iss"], login.audience) == (self._oidc.issuer, self._oidc.audience)
        return is_for_us and guest_for(login.claims, self._oidc) == login.guest

    async def _verified(self, token: str) -> tuple[Json, jwt.PyJWK]:
        # These come first, so that a token which cannot be good causes no fetch.
        unverified = jwt.decode_complete(token, options={"verify_signature": False})
        if unverified["header"].get("alg") not in _ALGORITHMS:
            raise jwt.InvalidAlgorithmError
        if unverified["payload"].get("iss") != self._oidc.issuer:
            raise jwt.InvalidIssuerError
        key = await self.keys.key(unverified["header"].get("kid"))
        if key is None:
            raise jwt.InvalidSignatureError
        claims = jwt.decode(
            token, key, _ALGORITHMS, {"require": ["exp"]}, audience=self._oidc.audience, leeway=_CLOCK_SKEW_SECONDS
        )
        if int(claims["exp"]) <= time.time():  # the leeway is not for expiry
            raise jwt.ExpiredSignatureError
        if subject_claim_of(claims, self._oidc) is None:
            raise jwt.MissingRequiredClaimError(self._oidc.subject_claim)
        return claims, key


class _Challenge(RequireAuthMiddleware):
    """The SDK's refusal, which points to the metadata. It can also say what is wrong with a token."""

    def __init__(self, metadata: ProtectedResourceMetadata, flaw: tuple[int, str, str] | None = None) -> None:
        """`flaw` is a status, an OAuth error code and a description."""
        url = build_resource_metadata_url(metadata.resource)
        super().__init__(None, [], url, scopes_supported=metadata.scopes_supported)
        self._flaw = flaw

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._flaw:
            await self._send_auth_error(send, *self._flaw)
        else:
            await super().__call__(scope, receive, send)


def try_again(reason: str) -> JSONResponse:
    return JSONResponse({"error": f"{reason} Try again."}, HTTPStatus.SERVICE_UNAVAILABLE, {"Retry-After": "1"})
