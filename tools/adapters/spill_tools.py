"""The spill tools, in the terms that every framework takes: a name, a description, a schema and a function."""

from typing import Any

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.adapters.options import Options
from ctxledger.tools.core.caller import python_caller
from ctxledger.tools.core.tool import Tool
from ctxledger.tools.spill.tools import SPILL_QUERY, SPILL_READ
from ctxledger.tools.text.jsonvalues import Json

# Without the offer of {{spill://ID}} as an argument, which only the doors fill in.
_READ = SPILL_READ._replace(
    description="Read a result stored as spill://ID, by section, lines, characters, grep or search."
)


class SpillTool:
    def __init__(self, tool: Tool, options: Options) -> None:
        self.name = tool.name
        self.description = tool.description
        self.schema: Json = tool.listing()["inputSchema"] | {"required": ["id"]}
        self.schema["properties"]["id"] = {"type": "string", "description": "spill://ID"}
        self._tool = tool
        self._options = options

    def run(self, /, **arguments: Any) -> str:
        """It blocks. A mistake is a reply that the model can act on, since an exception would end the run."""
        if not arguments.get("id"):  # `spill_read` would list the spills of other people's conversations
            return f"Error: {self.name} needs id, a spill://ID."
        try:
            return str(self._tool(arguments, python_caller(self._options.get("policy"), self._options.get("home"))))
        except LedgerError as error:
            return f"Error: {error}"


def spill_tools(options: Options) -> list[SpillTool]:
    return [SpillTool(tool, options) for tool in (_READ, SPILL_QUERY)]
