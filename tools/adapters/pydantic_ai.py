"""Pydantic AI: `Agent(model, capabilities=[LedgerCapability(window=128_000)])`.

This is not a history processor, whose output Pydantic AI would store in place of the original messages.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import copy
from typing import Any, Unpack

from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.adapters.clients import assembling, is_client, unsupported
from ctxledger.tools.adapters.options import Options, check_options
from ctxledger.tools.adapters.spill_tools import spill_tools

__all__ = ["LedgerCapability"]


class LedgerCapability(AbstractCapability[Any]):
    """Fits each request to `window`, and adds the spill tools."""

    def __init__(self, **options: Unpack[Options]) -> None:
        check_options(options)
        super().__init__()
        self._options = options

    def get_toolset(self) -> FunctionToolset[Any]:
        tools = spill_tools(self._options)
        return FunctionToolset(
            [Tool.from_schema(tool.run, tool.name, tool.description, tool.schema, strict=False) for tool in tools]
        )

    def get_wrapper_model(self, model: Model) -> Model:
        return _AssemblingModel(model, self._options)


class _AssemblingModel(WrapperModel):
    """Sends through a copy of the model. Only the original is entered, as leaving a copy would close its client."""

    def __init__(self, wrapped: Model, options: Options) -> None:
        super().__init__(wrapped)
        self._options = options

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        model = self._assembling(self.wrapped, model_settings)
        return await model.request(messages, model_settings, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        model = self._assembling(self.wrapped, model_settings)
        async with model.request_stream(messages, model_settings, model_request_parameters, run_context) as stream:
            yield stream

    def _assembling(self, model: Model, settings: ModelSettings | None) -> Model:
        copied = copy(model)
        if isinstance(copied, WrapperModel):
            copied.wrapped = self._assembling(copied.wrapped, settings)
        elif isinstance(copied, FallbackModel):
            copied.models = [self._assembling(each, settings) for each in copied.models]
        elif model.provider and is_client(model.provider.client):
            if {**(model.settings or {}), **(settings or {})}.get("openai_transport") == "websocket":
                raise LedgerError("ctxledger cannot fit requests on a WebSocket. Set openai_transport to 'http'.")
            copied._provider = copy(model.provider)
            copied._provider._client = assembling(model.provider.client, self._options)
        else:
            raise unsupported(model)
        return copied
