"""What the fields of a server's entry mean in each host."""

import re
from typing import NamedTuple


class HostDialect(NamedTuple):
    fields: frozenset[str] = frozenset()  # that can move, beside those below and those that every host has
    allow_list: str = ""  # the field that names the only tools to offer
    allows_with_arguments: bool = False  # whether it reads `name(anything)` in that list as `name`
    deny_list: str = ""
    timeout: str = ""  # the field that limits a call
    timeout_units_per_second: int = 1
    usual_timeout: int = 600  # seconds
    passed_variables: str = ""  # the field that names the variables to pass on; without one, a server gets them all
    # Values that the host may fill in, and those in which `serve` would.
    has_variable: re.Pattern[str] = re.compile(r"\$\{")
    expands_env_twice: bool = False
    refused_variables: re.Pattern[str] | None = None  # that the host does not let an entry set
    keeps_switches_elsewhere: bool = False  # whether tools can be turned off where we cannot read it

    def knows(self, field: str) -> bool:
        common = ("type", "command", "args", "env", "description", "disabled", "enabled")
        own = (self.allow_list, self.deny_list, self.timeout, self.passed_variables)
        return bool(field) and field in (*common, *own, *self.fields)  # "" stands for a field that the host lacks


DIALECTS = {
    "claude-code": HostDialect(
        frozenset({"alwaysLoad"}), timeout="timeout", timeout_units_per_second=1000, usual_timeout=100_000
    ),
    "codex": HostDialect(
        frozenset({"cwd", "required", "startup_timeout_sec", "default_tools_approval_mode", "tools"}),
        allow_list="enabled_tools",
        deny_list="disabled_tools",
        timeout="tool_timeout_sec",
        usual_timeout=60,
        passed_variables="env_vars",
    ),
    "gemini": HostDialect(
        frozenset({"cwd", "trust"}),
        allow_list="includeTools",
        allows_with_arguments=True,
        deny_list="excludeTools",
        timeout="timeout",
        timeout_units_per_second=1000,
        has_variable=re.compile(r"\$|%\w+%"),
        expands_env_twice=True,
        refused_variables=re.compile(
            r"(_FORCE_)?NODE_(OPTIONS|CLI_FLAGS|PATH)|ELECTRON_RUN_AS_NODE|PYTHON(PATH|STARTUP)|(RUBY|PERL5)(OPT|LIB|DB)"
            r"|(DY)?LD_.*|(BASH_)?ENV|_?JAVA_(TOOL_)?OPTIONS|CLASSPATH|DOTNET_STARTUP_HOOKS|CORECLR_.*",
            re.I,
        ),
    ),
    "claude-desktop": HostDialect(keeps_switches_elsewhere=True),
    "cursor": HostDialect(keeps_switches_elsewhere=True),
    "vscode": HostDialect(keeps_switches_elsewhere=True),
    "windsurf": HostDialect(deny_list="disabledTools", keeps_switches_elsewhere=True),
}
