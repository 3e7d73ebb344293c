"""Whom a server is for."""

from msgspec import Struct

from ctxledger.policies.http import ClaimValue, HttpPolicy
from ctxledger.policies.model import Policy
from ctxledger.policies.section import TEAM_LEVELS, TeamAccess


class Guest(Struct, frozen=True):
    """The holder of a token from the policy, or a person who has signed in. Without a name, it is the owner."""

    name: str = ""  # the tenant, which has a store of its own
    author: str = ""
    claims: frozenset[ClaimValue] | None = None  # of a person: those in their token that the policy's grants ask for

    def may_use(self, policy: HttpPolicy, upstream: str) -> bool:
        if not self.name:
            return True
        if self.claims is None:
            token = policy.tokens.get(self.name)
            return token is not None and token.may_use(upstream)
        grants = policy.oidc.grants if policy.oidc else []
        return any(grant.condition in self.claims and grant.may_use(upstream) for grant in grants)

    def team_access(self, policy: Policy) -> TeamAccess:
        if not self.name:
            return policy.memory.team
        if self.claims is None:
            token = policy.http.tokens.get(self.name)
            return token.team if token else "none"
        grants = policy.http.oidc.grants if policy.http.oidc else []
        levels = [grant.team for grant in grants if grant.condition in self.claims]
        return max(levels, key=TEAM_LEVELS.index, default="none")


THE_OWNER = Guest()
