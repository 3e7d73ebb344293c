"""What the policy makes of the claims in a person's access token: who they are, and which grants they match."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from ctxledger.policies.http import ClaimValue, Oidc
from ctxledger.server.serve.guest import Guest
from ctxledger.tools.text.jsonvalues import Json

_SCOPE_CLAIMS = ("scope", "scp")  # only these are split at spaces: a group may be called "not admins"
_NAME_CLAIMS = ("preferred_username", "upn", "email", "name")
_ID_TOKEN_CLAIMS = ("nonce", "at_hash", "c_hash")
_LONGEST_AUTHOR = 80
_DIGEST_CHARS = 32
_TENANT_PREFIX = "oidc."  # no token's name has a dot


def subject_claim_of(claims: Json, oidc: Oidc) -> str | None:
    subject = claims.get(oidc.subject_claim)
    return subject if subject and isinstance(subject, str) else None


def is_id_token(claims: Json) -> bool:
    """Keycloak and Cognito say so. Some access tokens repeat an ID token's other marks, but they have scopes."""
    if claims.get("typ") == "ID" or claims.get("token_use") == "id":
        return True
    return any(name in claims for name in _ID_TOKEN_CLAIMS) and not any(name in claims for name in _SCOPE_CLAIMS)


def has_required_scopes(claims: Json, oidc: Oidc) -> bool:
    scopes = {scope for name in _SCOPE_CLAIMS for scope in _values(claims, name)}
    return scopes.issuperset(oidc.required_scopes)


def guest_for(claims: Json, oidc: Oidc) -> Guest | None:
    """None if the policy does not let this token in."""
    subject = subject_claim_of(claims, oidc)
    matched = frozenset(grant.condition for grant in oidc.grants if _holds(grant.condition, claims))
    is_denied = any(_holds(condition, claims) for condition in oidc.deny)
    if subject is None or not matched or is_denied or not has_required_scopes(claims, oidc):
        return None
    return Guest(_tenant(subject, oidc), _author(claims, subject), matched)


def _tenant(subject: str, oidc: Oidc) -> str:
    """A digest, since a subject may hold any character, and `Ann` and `ann` are one folder on many disks."""
    identity = "\n".join((oidc.issuer, oidc.subject_claim, subject))
    return _TENANT_PREFIX + hashlib.sha256(identity.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_CHARS]


def _author(claims: Json, subject: str) -> str:
    """People often choose their own names, and others read them, so it is one short line."""
    names = (claims[claim] for claim in _NAME_CLAIMS if claims.get(claim) and isinstance(claims[claim], str))
    name = next(names, subject)[:_LONGEST_AUTHOR]
    return "".join(char if char.isprintable() else " " for char in name)


def _holds(condition: ClaimValue, claims: Json) -> bool:
    return not condition.claim or condition.value in _values(claims, condition.claim)


def _values(claims: Json, path: str) -> Iterator[str]:
    for found in _found_at(claims, path):
        for item in found if isinstance(found, list) else [found]:
            if isinstance(item, str):
                yield from item.split(" ") if path in _SCOPE_CLAIMS else [item]
            elif isinstance(item, bool | int):
                yield json.dumps(item)


def _found_at(claims: Json, path: str) -> Iterator[Any]:
    """A dot may step into an object, as in realm_access.roles, or be part of a name, as in https://a.com/roles."""
    for name, value in claims.items():
        if name == path:
            yield value
        elif isinstance(value, dict) and path.startswith(f"{name}."):
            yield from _found_at(value, path.removeprefix(f"{name}."))
