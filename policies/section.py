"""What the policy's sections are made of."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from ctxledger.policies.units import Count, Size

# The shortest notice and a page with its header must fit any limit.
Chars = Annotated[Count, Meta(extra={"least": 200})]
Tokens = Annotated[Count, Meta(extra={"least": 100})]
Bytes = Annotated[Size, Meta(extra={"least": 200})]
TeamAccess = Literal["none", "read", "write", "manage"]  # each includes those before it
TEAM_LEVELS: tuple[TeamAccess, ...] = get_args(TeamAccess)


class PolicySection(Struct, frozen=True, forbid_unknown_fields=True):
    pass
