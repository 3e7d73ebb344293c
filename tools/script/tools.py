"""The script tools. `wrap` lists one at start-up, so what they need is imported when they are called."""

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.tool import Arguments, Tool


class ScriptArguments(Arguments, frozen=True):
    code: str


def script_run_on_spills(arguments: ScriptArguments, caller: Caller) -> str:
    from ctxledger.tools.script.run import run_in_this_thread

    return run_in_this_thread(arguments.code, caller)


async def script_run(arguments: ScriptArguments, caller: Caller) -> str:
    from ctxledger.tools.script.run import run_script

    return await run_script(arguments.code, caller, may_write=False)


async def script_run_write(arguments: ScriptArguments, caller: Caller) -> str:
    from ctxledger.tools.script.run import run_script

    return await run_script(arguments.code, caller, may_write=True)


_DESCRIPTION = "Run Python; get what it prints. Has read(spill)->str, rows(spill,sql)->dicts, save(str)->spill"

# Where there is no upstream to call, the description does not spend tokens on `call`.
SCRIPT_RUN_ON_SPILLS = Tool("script_run", f"{_DESCRIPTION}.", ScriptArguments, script_run_on_spills)
SCRIPT_RUN = Tool(
    "script_run",
    f'{_DESCRIPTION}, call("server/tool",args)->str; a list of args runs at once.',
    ScriptArguments,
    script_run,
    {"readOnlyHint": True},  # MCP's defaults say that it reaches an open world
    needs_upstreams=True,
)
SCRIPT_RUN_WRITE = Tool(
    "script_run_write",
    "script_run for tools not marked read-only.",
    ScriptArguments,
    script_run_write,
    {"destructiveHint": True},
    needs_upstreams=True,
)
