"""OpenAI Agents: `agent = with_ledger(Agent(...), window=128_000)`."""

import json
from copy import copy
from functools import partial
from typing import Any, TypeVar, Unpack

from agents import Agent, FunctionTool, Model, MultiProvider, OpenAIChatCompletionsModel, OpenAIResponsesModel
from agents.models.openai_responses import OpenAIResponsesWSModel
from anyio import to_thread

from ctxledger.tools.adapters.clients import assembling, unsupported
from ctxledger.tools.adapters.options import Options, check_options
from ctxledger.tools.adapters.spill_tools import SpillTool, spill_tools

__all__ = ["with_ledger"]

_Context = TypeVar("_Context")


def with_ledger(agent: Agent[_Context], **options: Unpack[Options]) -> Agent[_Context]:
    """A copy of `agent` that fits each request to `window`, and has the spill tools.

    A model given by name is looked up here, with the default provider, so set the API key or default client first.
    """
    check_options(options)
    model = agent.model if isinstance(agent.model, Model) else MultiProvider().get_model(agent.model)
    tools = [*agent.tools, *map(_function_tool, spill_tools(options))]
    return agent.clone(model=_assembling(model, options), tools=tools)


def _assembling(model: Model, options: Options) -> Model:
    """A copy of the model that takes a new assembling client for each call, since runs share the model."""
    is_openai = isinstance(model, OpenAIResponsesModel | OpenAIChatCompletionsModel)
    if not is_openai or isinstance(model, OpenAIResponsesWSModel):
        raise unsupported(model)
    original: Any = model
    copied = copy(original)
    copied._get_client = lambda: assembling(original._get_client(), options)
    assembled: Model = copied
    return assembled


def _function_tool(tool: SpillTool) -> FunctionTool:
    async def invoke(_context: object, text: str) -> str:
        try:
            arguments = json.loads(text or "{}")
        except ValueError:
            arguments = None
        if not isinstance(arguments, dict):
            return f"Error: the arguments of {tool.name} must be a JSON object."
        return await to_thread.run_sync(partial(tool.run, **arguments))

    # A strict schema would make the model write every optional argument.
    return FunctionTool(tool.name, tool.description, tool.schema, invoke, strict_json_schema=False)
