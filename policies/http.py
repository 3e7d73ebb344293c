"""The policy's `http` section: tokens, sign-in, and the bounds on one caller."""

# ruff: noqa: RUF012 (msgspec copies an empty list or dict for each instance)

from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta, field

from ctxledger.policies.section import Bytes, PolicySection, TeamAccess
from ctxledger.policies.units import MINUTE, Count, Duration, Size
from ctxledger.policies.urls import host_of, is_secure_url

Name = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$", description="lower-case letters, digits, - and _")]
Scope = Annotated[str, Meta(pattern=r"^[!#-\[\]-~]+\Z", description="one scope, without spaces or quotes")]
Text = Annotated[str, Meta(pattern=r"\S", description="some text")]
Interval = Annotated[Duration, Meta(extra={"least": 1})]


class Token(PolicySection, frozen=True):
    """A client with its own spills, memory and upstream processes."""

    token: str
    """The bearer token that the client sends. Write `${VAR}` to take it from the environment."""
    upstreams: list[str] = []
    """Globs over the names of the upstreams that this client may use. By default it may use none."""
    team: TeamAccess = "none"
    """What this client may do with the memories that the team shares. The levels are those of `memory.team`."""

    def may_use(self, upstream: str) -> bool:
        return any(fnmatchcase(upstream, glob) for glob in self.upstreams)


class CallerBounds(PolicySection, frozen=True):
    """These keys bound what one person, or the holder of one token, can hold in one `serve` process."""

    sessions: Count = Count(200)
    """The most MCP sessions that the caller may have open."""
    requests: Count = Count(256)
    """The most requests and streams that the caller may have open at once."""
    upstreams: Count = Count(32)
    """The most upstreams that the caller may have in use at once."""
    idle: Duration = Duration(30 * MINUTE)
    """A session ends when it has been unused for this long, and an unused upstream may then be stopped to make room."""
    bodies: Bytes = Size(128 * 10**6)
    """The total size of the caller's requests of over 1 MB that may be arriving or running. One alone always fits."""
    unread: Bytes = Size(64 * 10**6)
    """New requests are refused while the replies that the caller has not yet read take more than this."""
    stall: Duration = Duration(5 * MINUTE)
    """A reply of which nothing has been read for this long may be dropped to make room."""
    task_arguments: Bytes = Size(4 * 10**6)
    """How much of the arguments of one upstream's tasks, which are calls that run in the background, is remembered for
    their notices. Past this, the oldest are forgotten."""


class ClaimValue(PolicySection, frozen=True):
    """Is true of a token whose claim is this value, or includes it."""

    claim: Text
    """The name of a claim in the token, or a path to one, such as `realm_access.roles`."""
    value: Text
    """The exact value that the claim must be or include."""


class Grant(PolicySection, frozen=True):
    """Lets in the tokens that have a claim's value, and gives them upstreams."""

    claim: str = ""
    """The name of a claim in the token, or a path to one, such as `realm_access.roles`. A grant with no claim matches
    every token."""
    value: str = ""
    """The exact value that the claim must be or include."""
    upstreams: list[str] = []
    """Globs over the names of the upstreams that these people may use. By default they may use none."""
    team: TeamAccess = "none"
    """What these people may do with the memories that the team shares. If several grants match, the widest counts."""

    @property
    def condition(self) -> ClaimValue:
        return ClaimValue(self.claim, self.value)

    def may_use(self, upstream: str) -> bool:
        return any(fnmatchcase(upstream, glob) for glob in self.upstreams)

    def __post_init__(self) -> None:
        if bool(self.claim) != bool(self.value):
            raise ValueError("give both claim and value, or neither")


class Oidc(PolicySection, frozen=True):
    """These keys let people sign in with the access tokens of an OpenID Connect identity provider."""

    issuer: str
    """The provider's URL, exactly as its tokens give it in the `iss` claim."""
    audience: Text
    """The value that a token's `aud` claim must be or include."""
    url: str = ""
    """The address of the MCP endpoint as clients know it. By default it is the audience."""
    required_scopes: list[Scope] = []
    """A token is refused unless it has all of these scopes."""
    scopes: list[Scope] = []
    """The scopes that clients are told to ask for. By default they are the required scopes."""
    grants: list[Grant] = field(default_factory=lambda: [Grant()])
    """Each grant lets in the tokens that have some claim. A token must match at least one, and gets the upstreams of
    all that it matches. By default every valid token gets in, with no upstreams."""
    deny: list[ClaimValue] = []
    """A token that matches one of these entries is refused, whatever the grants say."""
    subject_claim: Text = "sub"
    """The claim that identifies a person, and so decides whose data a token reaches. Choose one whose value is never
    given to someone else."""
    refresh_keys: Interval = Duration(60)
    """How often the provider's signing keys are fetched."""

    @property
    def public_url(self) -> str:
        return self.url or self.audience

    def __post_init__(self) -> None:
        for name, url in (("issuer", self.issuer), ("url (by default, the audience)", self.public_url)):
            if not is_secure_url(url) or "?" in url:
                raise ValueError(f"{name} must be an https URL with no query; http will do only on loopback")
        if not self.required_scopes and not is_secure_url(self.audience):
            raise ValueError("give required_scopes, since ID tokens too may have an application's id as their audience")
        if "offline_access" in self.scopes + self.required_scopes:
            raise ValueError("leave out offline_access, which a client asks for by itself")


class HttpPolicy(PolicySection, frozen=True):
    """These keys decide who may reach `serve --transport http` or `sse`, and how much each caller may use."""

    tokens: dict[Name, Token] = {}
    """Further clients besides the owner, by name. Each has its own token, spills, memory and upstream processes."""
    oidc: Oidc | None = None
    allowed_hosts: list[str] = []
    """The names to accept in a request's `Host` header, besides loopback and the name that `serve` is bound to."""
    allowed_origins: list[str] = []
    """The origins of web pages that may call the server from a browser, besides those on loopback."""
    max_request: Bytes = Size(64 * 10**6)
    """The size of the largest message that a host may send to `serve` or `wrap`, on stdio too. A change needs a
    restart."""
    max_people: Count = Count(1000)
    """The most signed-in people that one process serves at once. Each counts until they are idle."""
    per_caller: CallerBounds = CallerBounds()

    @property
    def hosts(self) -> list[str]:
        """The allowed ones, and the one at which people sign in."""
        return self.allowed_hosts + ([host_of(self.oidc.public_url)] if self.oidc else [])
