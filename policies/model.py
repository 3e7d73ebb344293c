"""The policy's types. presets/default.yaml is generated from their defaults, so that start-up needs no YAML.

The docstring under each key describes it in the JSON Schema and the reference. It costs nothing at start-up.
"""

from fnmatch import fnmatch, fnmatchcase
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, field
from msgspec.structs import asdict

from ctxledger.policies.http import HttpPolicy
from ctxledger.policies.section import Bytes, Chars, PolicySection, TeamAccess, Tokens
from ctxledger.policies.units import DAY, Count, Duration, Size

Share = Annotated[float, Meta(ge=0, le=0.5)]
Server = Annotated[str, Meta(pattern=r"^[^/]+$", description="a name without a slash")]
Price = Annotated[float, Meta(ge=0, le=10)]


def matches_glob(name: str, pattern: str) -> bool:
    """Match `server/tool` against a glob, ignoring case. A pattern with no slash names a tool of any server."""
    if "/" not in pattern:
        pattern = f"*/{pattern}"
    return fnmatchcase(name.lower(), pattern.lower())


class Rule(PolicySection, frozen=True):
    """Settings for the tools that `match` names."""

    match: str
    """A glob over `server/tool` that names the tools. It ignores case, and with no slash it matches a tool of any
    server."""
    spill: Literal["auto", "never"] = "auto"
    """Set it to `never` to pass these tools' results whole, however large, even past a host's limit."""
    max_chars: Chars | None = None
    """This replaces `spill.max_chars` for these tools."""
    max_tokens: Tokens | None = None
    """This replaces `spill.max_tokens` for these tools."""
    sample_chars: Count | None = None
    """This replaces `spill.sample_chars` for these tools."""
    repack: bool | None = None
    """This replaces `spill.repack` for these tools."""


class Route(PolicySection, frozen=True):
    """Lets spills of the tools that `from` names be arguments of those that `to` names."""

    source: str = field(name="from")
    """A glob over `server/tool` that names the tools whose spills may be passed on."""
    to: str
    """A glob over `server/tool` that names the tools which may be given those spills."""


class SpillPolicy(PolicySection, frozen=True):
    """These keys decide when a tool's result is stored and replaced by a notice, and how long it is kept."""

    max_chars: Chars = Count(50_000)
    """A result with more characters than this is stored, and the model gets a notice in its place."""
    max_tokens: Tokens = Count(20_000)
    """A result with more tokens than this spills too. The count is an estimate that errs on the high side."""
    min_chars: Chars = Count(2000)
    """For a host that is named under `hosts`, a result that has this many characters but is too small to spill is also
    stored, and is followed by its pointer."""
    repack: bool = True
    """Whether a result between `min_chars` and the limits is rewritten in fewer tokens, with nothing lost."""
    sample_chars: Count = Count(1000)
    """The most characters that a notice quotes from each end of the result."""
    keep_for: Duration = Duration(7 * DAY)
    """How long a spill is kept after it was last written or read. A shorter time applies only to new spills."""
    max_store: Size = Size(2 * 10**9)
    """Past this total size, the least recently used spills are deleted, but none that was used in the last six
    hours."""
    max_excess: Size = Size(2 * 10**9)
    """How far the spills of an HTTP token or a signed-in person may pass `max_store`. Past that, a new result is cut to
    its head and tail and is not stored."""
    max_message: Bytes = Size(4 * 10**9)
    """The size of the largest message that is accepted from an upstream. A larger one fails its call."""
    rules: list[Rule] = []
    """Each rule gives some tools settings of their own. The first rule that matches a tool is used."""
    routes: list[Route] = []
    """A model can pass a whole spill to a tool by writing `{{spill://ID}}` in an argument. Each route allows that
    between two servers. Without one, the spill may only go back to its own server, unless the user consents."""

    def routes_to(self, source: str, tool: str) -> bool:
        return any(matches_glob(source, route.source) and matches_glob(tool, route.to) for route in self.routes)

    def repacks(self, tool: str) -> bool:
        own = self.rule_for(tool).repack
        return self.repack if own is None else own

    def rule_for(self, tool: str) -> Rule:
        return next((rule for rule in self.rules if matches_glob(tool, rule.match)), _NO_RULE)


class QueryPolicy(PolicySection, frozen=True):
    """These keys limit the worker process that runs a query or a search on a spill."""

    timeout: Duration = Duration(30)
    """How long one query or search may run before it is stopped."""
    max_memory: Size = Size(2 * 10**9)
    """How much memory one worker process may use. A query that needs more fails."""


class ScriptPolicy(PolicySection, frozen=True):
    """These keys limit the Python scripts that `script_run` and `ctxledger script` run."""

    # Several hosts give up on a call after a minute, and the model would not learn which calls had run.
    timeout: Duration = Duration(50)
    """How long one script may take. Waits for tools count, but a wait for the user's consent does not."""
    max_memory: Annotated[Size, Meta(extra={"least": 10**6})] = Size(500 * 10**6)
    """How much memory one script may use. A single text in it may take a quarter of this."""
    max_calls: Count = Count(200)
    """How many calls to upstreams one script may make."""
    max_output: Chars = Count(10_000_000)
    """How many characters one script may print."""


class MemoryPolicy(PolicySection, frozen=True):
    """These keys decide what `memory_search` looks through, and how much the memories may take."""

    folders: list[str] = []
    """Markdown and text files, or folders of them, to search along with the memories. A relative path starts at the
    project's folder."""
    model: str = "Xenova/all-MiniLM-L6-v2"
    """The embedding model that lets a search match by meaning, if the `semantic` extra is installed. Give a Hugging
    Face name, the absolute path of a folder, or `none` to match by words alone."""
    reply_tokens: Tokens = Count(1200)
    """The most tokens that a reply of `memory_search` may take."""
    max_store: Size = Size(500 * 10**6)
    """The most that one caller's memories may take, with their history. A write past it is refused."""
    team: TeamAccess = "none"
    """What the owner may do with the memories that a team shares. Each level includes those before it, in the order
    `none`, `read`, `write` and `manage`. Tokens and grants have their own `team` key."""


class Provider(PolicySection, frozen=True):
    """These keys say how the providers that take this request format count tokens and charge for them."""

    scale: Annotated[float, Meta(ge=0.5, le=4)] = 1.0
    """How many tokens the provider counts for each token of o200k_base. It is used until the provider's reported usage
    corrects it."""
    read_price: Price = 0.1
    """The price of a token that is read from the prompt cache, where an ordinary input token costs 1."""
    write_price: Price = 1.0
    """The price of a token that is written to the prompt cache, where an ordinary input token costs 1."""
    min_cacheable: Count = Count(1024)
    """The fewest tokens that the start of a request must have for the provider to cache it."""


class AssemblePolicy(PolicySection, frozen=True):
    """These keys decide how `assemble_context` shares out the model's window, and when it compacts the history."""

    reserved_output: Count = Count(4096)
    """The tokens that are kept free for the model's reply if the call gives no number. At most a quarter of the window
    is kept free in this way."""
    margin: Share = 0.03
    """The share of the window that is kept free in case the token count is low."""
    retrieval: Share = 0.05
    """The share that is set aside for status and snippets, out of what the system prompt, tools, examples and explicit
    pins leave."""
    pins: Share = 0.2
    """The share of the history's room, less the task, that may hold the user's earlier words after a compaction.
    The room is the tokens that the rest of the request leaves for the history, and the task is the user's opening
    words."""
    digest: Share = 0.2
    """The share of the history's room, less the task, that the note on compacted messages may take."""
    trigger: Literal["threshold", "incremental", "phase"] = "threshold"
    """When to compact. With `threshold` it happens only when the history reaches `assemble.threshold`. `incremental`
    also compacts after `increment` new tokens, and `phase` at each index in the call's `phases`."""
    threshold: Annotated[float, Meta(ge=0.3, le=1)] = 1.0
    """The history is compacted when it takes more than this share of its room."""
    increment: Count = Count(20_000)
    """With `trigger: incremental`, the history is compacted each time that it has grown by this many tokens."""
    keep: Share = 0.05
    """The share of the history's room in which a compaction leaves the newest messages whole. With `trigger:
    incremental`, it is a share of `increment` if that is smaller."""
    keep_steps: Annotated[int, Meta(ge=1)] = 2
    """A compaction also leaves this many of the newest steps whole, as long as they fit a quarter of the room. A step
    is a message together with the results of its tool calls."""
    image_tokens: Count = Count(1600)
    """How many tokens each image is taken to cost."""
    memories: Annotated[int, Meta(ge=1, le=100)] = 5
    """How many memories a call's `memory_query` adds to the request, at most."""
    environment: bool = False
    """Whether the operating system and the working directory are added to the system prompt."""
    trust: dict[str, float] = {}
    """How far each source is trusted when two disagree. It maps a glob over the source's name to a number, and the
    higher number wins. A source that matches no glob has 0.5."""
    breakpoints: Literal["auto", "always", "never"] = "auto"
    """Whether OpenAI's cache breakpoints are set before status and snippets. Earlier models reject them, so `auto`
    waits until the reported usage, or a breakpoint of yours, shows that the model takes them."""
    openai: Provider = Provider()
    """These keys describe the providers that take OpenAI's Chat Completions format."""
    anthropic: Provider = Provider(scale=1.35, write_price=1.25)
    """These keys describe the providers that take Anthropic's Messages format."""
    responses: Provider = Provider(write_price=1.25)
    """These keys describe the providers that take OpenAI's Responses format."""
    gemini: Provider = Provider(scale=1.15, min_cacheable=Count(4096))
    """These keys describe the providers that take Gemini's format."""


class UpstreamConfig(PolicySection, frozen=True):
    """A server behind `serve`, written as in a host's mcpServers. ${VAR} is expanded."""

    command: str = ""
    """The program that starts a local server. Give either this or `url`."""
    args: list[str] = []
    """The arguments that `command` is started with."""
    env: dict[str, str] = {}
    """Environment variables for the command. Apart from these it gets only basic ones, such as `PATH` and `HOME`, and
    those that `inherit_env` names."""
    inherit_env: list[str] = []
    """Globs over the names of further variables that the command inherits from `serve`. A glob that starts with `!`
    takes names out again."""
    cwd: str = ""
    """The folder in which the command runs. By default it is the one that `serve` runs in."""
    url: str = ""
    """The address of a remote server. Give either this or `command`."""
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    """The transport by which the server is reached. By default, a `url` that ends in `/sse` uses SSE, and any other
    uses Streamable HTTP."""
    headers: dict[str, str] = {}
    """HTTP headers to send with each request to `url`, such as `Authorization`."""
    oauth: dict[str, str] = {}
    """For a server that needs a registered OAuth client, give its `issuer`, its `client_id` and any `client_secret`."""
    description: str = ""
    """A few words on what the server is for. The model reads them in the instructions of `serve`."""
    prefix: str | None = None
    """The text that is put before the names of the server's listed tools and prompts. By default it is the upstream's
    name and two underscores."""
    timeout: Duration = Duration(600)
    """A call is cancelled once the server has been silent about it for this long."""
    disabled: bool = False
    """Set it to `true` to keep the entry without starting the server or offering its tools."""
    allow_tools: list[str] | None = None
    """If this is given, only the tools with these exact names are offered."""
    deny_tools: list[str] = []
    """The tools with these exact names can be neither found nor called."""

    def offers(self, tool: str) -> bool:
        return tool not in self.deny_tools and (self.allow_tools is None or tool in self.allow_tools)

    def inherits(self, variable: str) -> bool:
        is_taken_out = any(fnmatch(variable, glob[1:]) for glob in self.inherit_env if glob.startswith("!"))
        return not is_taken_out and any(fnmatch(variable, glob) for glob in self.inherit_env)

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        if self.oauth and not {"issuer", "client_id"} <= self.oauth.keys():
            raise ValueError("oauth needs issuer and client_id")


class CatalogPolicy(PolicySection, frozen=True):
    """These keys decide how the model finds upstreams' tools and skills, which together are the catalog."""

    expose: Literal["auto", "all", "search"] = "auto"
    """With `all`, every upstream tool is in the host's tool list. With `search`, only those in `always` are, and the
    model finds the others with `tool_search`. `auto` chooses between the two by `list_up_to`."""
    list_up_to: Count = Count(3000)
    """With `expose: auto`, all upstream tools are listed if their definitions take at most this many tokens, and the
    whole list has at most 100 tools."""
    always: list[str] = []
    """Globs over `server/tool` that name the tools which are listed even when the others have to be searched for."""
    deny: list[str] = []
    """Globs over `server/tool` that name the tools which can be neither found nor called."""
    skills: list[str] = []
    """The folders that hold skills, each of which is a folder with a `SKILL.md`. A relative path starts at the
    project's folder."""
    reply_tokens: Tokens = Count(1500)
    """The most tokens that a reply of `tool_search` may take."""
    wait: Duration = Duration(10)
    """How long a search or a call waits for an upstream that is still starting."""


class StoragePolicy(PolicySection, frozen=True):
    """These keys say where spills, memories and the ledger's daily totals are kept."""

    url: str = ""
    """The URL of a PostgreSQL database, in which `${VAR}` is expanded. If it is empty, files on this machine are
    used."""


class LedgerPolicy(PolicySection, frozen=True):
    """These keys control the ledger, which holds the daily totals that `ctxledger report` shows."""

    enabled: bool = True
    """Whether the ledger counts events, such as storing a result and reading from it."""
    keep_for: Duration = Duration(90 * DAY)
    """How long each day's totals are kept."""


class Host(PolicySection, frozen=True):
    """What a host accepts before it cuts a result itself."""

    max_chars: Chars | None = None
    """The most characters that this host accepts in a result. A longer result spills."""
    max_tokens: Tokens | None = None
    """The most tokens that this host accepts in a result. A longer result spills."""
    max_bytes: Bytes | None = None
    """The most bytes that this host accepts in a result. A larger result spills."""
    shell: bool | None = None
    """Set it to `true` if the host's model can run commands. Notices then give the path of the spill's file."""


class HostTraits(NamedTuple):
    """What all the entries that match one host say together."""

    max_chars: int | None = None
    max_tokens: int | None = None
    max_bytes: int | None = None
    shell: bool = False


KNOWN_HOSTS = {
    "claude-code": Host(max_chars=Count(49_000), max_tokens=Count(19_000), shell=True),
    "codex-mcp-client": Host(max_bytes=Size(46_000), shell=True),
    "gemini-cli-mcp-client": Host(max_chars=Count(39_000), shell=True),
    "Visual Studio Code*": Host(max_bytes=Size(8000), shell=True),
    "claude-ai": Host(max_bytes=Size(900_000)),
    "cursor*": Host(shell=True),
    "windsurf*": Host(shell=True),
}


class Policy(PolicySection, frozen=True):
    """A ctxledger policy."""

    spill: SpillPolicy = SpillPolicy()
    query: QueryPolicy = QueryPolicy()
    script: ScriptPolicy = ScriptPolicy()
    memory: MemoryPolicy = MemoryPolicy()
    assemble: AssemblePolicy = AssemblePolicy()
    upstreams: dict[Server, UpstreamConfig] = {}
    """The servers that `serve` stands in front of, by name. Each is written as in a host's `mcpServers`, and `${VAR}`
    is replaced by that environment variable."""
    catalog: CatalogPolicy = CatalogPolicy()
    http: HttpPolicy = HttpPolicy()
    storage: StoragePolicy = StoragePolicy()
    ledger: LedgerPolicy = LedgerPolicy()
    hosts: dict[str, Host] = field(default_factory=KNOWN_HOSTS.copy)
    """What each host accepts before it cuts a result itself. Each name is a glob over the `clientInfo.name` that the
    host sends. Where a host's limit is lower than the one under `spill`, it applies."""

    def host(self, name: str) -> HostTraits:
        """Later entries win, field by field, but the user's globs can only lower a built-in entry's limits."""
        traits: dict[str, Any] = {}
        built_in: dict[str, Any] = {}
        for glob, entry in self._entries_for(name):
            given = {key: value for key, value in asdict(entry).items() if value is not None}
            if glob in KNOWN_HOSTS:
                built_in |= given
            elif glob.lower() != name.lower():
                limits = (given.keys() & built_in.keys()) - {"shell"}
                given |= {key: min(given[key], built_in[key]) for key in limits}
            traits |= given
        return HostTraits(**traits)

    def knows_host(self, name: str) -> bool:
        """Whether an entry is about this host. One of wildcards alone, such as "*", is about none."""
        return any(glob.strip("*?") for glob, _ in self._entries_for(name))

    def _entries_for(self, name: str) -> list[tuple[str, Host]]:
        return [(glob, entry) for glob, entry in self.hosts.items() if fnmatchcase(name.lower(), glob.lower())]


_NO_RULE = Rule(match="*")
