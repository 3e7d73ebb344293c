"""One agent in each framework, with its adapter, behind one interface. A framework is imported when it is used.

`run`, `arun` and `stream` take the user's text and give the framework's own record of the conversation, as text.
"""

import asyncio

SYSTEM = "You keep the warehouse's records."
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
OPENAI_MODEL, ANTHROPIC_MODEL = "gpt-5.5", "claude-sonnet-4-6"


def shelf(number: int) -> str:
    """List a shelf."""
    return "\n".join(f"shelf {number} slot {slot} holds crate C{number}x{slot * 37}" for slot in range(40))


class LangChain:
    def __init__(self, api, url, **options):
        from langchain.agents import create_agent

        from ctxledger.tools.adapters.langchain import LedgerMiddleware

        if api == "anthropic":
            from langchain_anthropic import ChatAnthropic

            model = ChatAnthropic(model=ANTHROPIC_MODEL, base_url=url, api_key="none", max_tokens=500)
        else:
            from langchain_openai import ChatOpenAI

            model = ChatOpenAI(
                model=OPENAI_MODEL, base_url=f"{url}/v1", api_key="none", use_responses_api=api == "responses"
            )
        self.agent = create_agent(model, [shelf], system_prompt=SYSTEM, middleware=[LedgerMiddleware(**options)])

    def _input(self, text):
        image = {"type": "image", "base64": PIXEL, "mime_type": "image/png"}
        return {"messages": [{"role": "user", "content": [{"type": "text", "text": text}, image]}]}

    def run(self, text):
        return str(self.agent.invoke(self._input(text)))

    async def arun(self, text):
        return str(await self.agent.ainvoke(self._input(text)))

    async def stream(self, text):
        events = self.agent.astream(self._input(text), stream_mode=["messages", "values"])
        return str([value async for mode, value in events if mode == "values"][-1])


class OpenAIAgents:
    def __init__(self, api, url, **options):
        import agents
        from openai import AsyncOpenAI

        from ctxledger.tools.adapters.openai_agents import with_ledger

        agents.set_tracing_disabled(True)
        kind = agents.OpenAIResponsesModel if api == "responses" else agents.OpenAIChatCompletionsModel
        model = kind(OPENAI_MODEL, AsyncOpenAI(base_url=f"{url}/v1", api_key="none"))
        agent = agents.Agent("Keeper", instructions=SYSTEM, model=model, tools=[agents.function_tool(shelf)])
        self.agent, self.runner = with_ledger(agent, **options), agents.Runner

    def _input(self, text):
        image = {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}", "detail": "auto"}
        return [{"role": "user", "content": [{"type": "input_text", "text": text}, image]}]

    def run(self, text):
        with asyncio.Runner():  # to close the loop that `run_sync` leaves open
            return str(self.runner.run_sync(self.agent, self._input(text), max_turns=50).to_input_list())

    async def arun(self, text):
        return str((await self.runner.run(self.agent, self._input(text), max_turns=50)).to_input_list())

    async def stream(self, text):
        result = self.runner.run_streamed(self.agent, self._input(text), max_turns=50)
        async for _event in result.stream_events():
            pass
        return str(result.to_input_list())


class PydanticAI:
    def __init__(self, api, url, **options):
        from pydantic_ai import Agent

        from ctxledger.tools.adapters.pydantic_ai import LedgerCapability

        if api == "anthropic":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            provider = AnthropicProvider(base_url=url, api_key="none")
            model = AnthropicModel(ANTHROPIC_MODEL, provider=provider, settings={"max_tokens": 500})
        else:
            from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
            from pydantic_ai.providers.openai import OpenAIProvider

            kind = OpenAIResponsesModel if api == "responses" else OpenAIChatModel
            model = kind(OPENAI_MODEL, provider=OpenAIProvider(base_url=f"{url}/v1", api_key="none"))
        self.agent = Agent(model, instructions=SYSTEM, tools=[shelf], capabilities=[LedgerCapability(**options)])

    def _input(self, text):
        from pydantic_ai import BinaryContent

        return [text, BinaryContent.from_data_uri(f"data:image/png;base64,{PIXEL}")]

    def run(self, text):
        with asyncio.Runner():  # to close the loop that `run_sync` leaves open
            return self.agent.run_sync(self._input(text)).all_messages_json().decode()

    async def arun(self, text):
        return (await self.agent.run(self._input(text))).all_messages_json().decode()

    async def stream(self, text):
        async with self.agent.run_stream(self._input(text)) as result:
            await result.get_output()
            return result.all_messages_json().decode()
