"""LangChain: `create_agent(model, tools, middleware=[LedgerMiddleware(window=128_000)])`."""

from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.runnables import RunnableBinding
from langchain_core.tools import StructuredTool

from ctxledger.tools.adapters.clients import assembling, is_client, unsupported
from ctxledger.tools.adapters.options import Options, check_options
from ctxledger.tools.adapters.spill_tools import spill_tools

__all__ = ["LedgerMiddleware"]

# Where ChatOpenAI keeps each client, and that client's `chat.completions`.
_OPENAI_CLIENTS = {"root_client": "client", "root_async_client": "async_client"}
_ANTHROPIC_CLIENTS = ("_client", "_async_client")


class LedgerMiddleware(AgentMiddleware):
    """Fits each request to `window`, and adds the spill tools. List it after any middleware that changes the model."""

    def __init__(self, **options: Unpack[Options]) -> None:
        check_options(options)
        self._options = options
        self.tools = [
            StructuredTool(name=tool.name, description=tool.description, args_schema=tool.schema, func=tool.run)
            for tool in spill_tools(options)
        ]

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        return handler(request.override(model=self._assembling(request.model)))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        return await handler(request.override(model=self._assembling(request.model)))

    def _assembling(self, model: Any) -> Any:
        """A copy of the model whose clients assemble."""
        if isinstance(model, RunnableBinding):
            return model.model_copy(update={"bound": self._assembling(model.bound)})
        clients = {}
        for name in (*_OPENAI_CLIENTS, *_ANTHROPIC_CLIENTS):
            if is_client(client := getattr(model, name, None)):
                clients[name] = assembling(client, self._options)
                if name in _OPENAI_CLIENTS:
                    clients[_OPENAI_CLIENTS[name]] = clients[name].chat.completions
        if not clients:
            raise unsupported(model)
        return model.model_copy(update=clients)
