"""Each adapter in its real framework, with the real clients. The assertions are on the bodies that reach the model."""

import asyncio
import json
import re
import threading
from itertools import count, pairwise

import pytest
from support.commands import ROOT, not_under_wine
from support.frameworks import PIXEL, SYSTEM, LangChain, OpenAIAgents, PydanticAI, shelf
from support.scripted_model import Call, history_of, text_of

from ctxledger.policies.errors import LedgerError

WINDOW, RESERVED, SHELVES = 8000, 500, 10
RULE = "Never move a crate."
APIS = {
    LangChain: ["chat", "responses", "anthropic"],
    OpenAIAgents: ["chat", "responses"],
    PydanticAI: ["chat", "responses", "anthropic"],
}
LANGCHAIN_TO_ANTHROPIC = not_under_wine("it lacks the keep-alive options that this client sets on its sockets")
each_client = pytest.mark.parametrize(
    ("framework", "api"),
    [
        pytest.param(
            framework, api, marks=[LANGCHAIN_TO_ANTHROPIC] if (framework, api) == (LangChain, "anthropic") else []
        )
        for framework in APIS
        for api in APIS[framework]
    ],
)
each_framework = pytest.mark.parametrize("framework", APIS)


def run(agent, mode, text="Count the crates."):
    return agent.run(text) if mode == "run" else asyncio.run(getattr(agent, mode)(text))


def stocktaking():
    """Lists each shelf, and then looks behind the pointer for a crate of the first."""
    steps = count()

    def script(body):
        step = next(steps)
        if step < SHELVES:
            return Call(f"call_{step}", "shelf", {"number": step})
        if step == SHELVES:
            pointer = re.search(r"spill://\w+", text_of(history_of(body)))[0]
            return Call("call_read", "spill_read", {"id": pointer, "grep": "shelf 0 slot 23 "})
        return "Done."

    return script


def without_markers(value):
    if isinstance(value, list):
        return [without_markers(each) for each in value]
    if isinstance(value, dict):
        return {
            key: without_markers(each)
            for key, each in value.items()
            if key not in ("cache_control", "prompt_cache_breakpoint")
        }
    return value


def extends(before, after):
    """Whether the later request starts with all of the earlier one, byte for byte."""
    before, after = without_markers(before), without_markers(after)
    old, new = history_of(before), history_of(after)
    same_static = all(
        json.dumps(before.get(name)) == json.dumps(after.get(name)) for name in ("system", "instructions", "tools")
    )
    return same_static and json.dumps(new[: len(old)]) == json.dumps(old)


def compactions(bodies):
    return [number for number, pair in enumerate(pairwise(bodies), 1) if not extends(*pair)]


@each_client
@pytest.mark.parametrize("mode", ["run", "stream"])
def test_a_long_run_fits_the_window_and_loses_nothing(model, framework, api, mode, tmp_path, caplog):
    model.script, model.scale = stocktaking(), 2.0  # it fits only if the usage is fed back
    summarised = []

    def summarise(messages):
        summarised.append(messages)
        return "The shelves so far are in order."

    agent = framework(
        api, model.url, window=WINDOW, reserved_output=RESERVED, pins=[RULE], summarise=summarise, home=tmp_path / "own"
    )
    record = run(agent, mode)
    bodies, cuts = model.bodies, compactions(model.bodies)

    assert max(map(model.billed, bodies)) <= WINDOW - RESERVED
    assert 1 <= len(cuts) <= 4
    assert len(summarised) == len(cuts)
    assert "The shelves so far are in order." in text_of(bodies[-1])
    for body in bodies:
        assert [text_of(body).count(kept) for kept in (SYSTEM, RULE, PIXEL)] == [1, 1, 1]
    for number, body in enumerate(bodies[1 : SHELVES + 1]):
        assert text_of(body).splitlines().count(f"call_{number}") == 2  # in the call and in its result
    if api != "chat":
        for number in set(range(1, len(bodies))) - set(cuts):
            assert f"sealed{number}" in text_of(bodies[number])
    if api == "anthropic":
        for body in bodies:
            assert "cache_control" in body["system"][-1]
            assert "cache_control" in body["messages"][-1]["content"][-1]
            assert json.dumps(body).count('"cache_control"') <= 4
    assert "C0x851" not in text_of(bodies[-2])
    assert "shelf 0 slot 23 holds crate C0x851" in text_of(history_of(bodies[-1])[-1])
    assert [record.count(shelf(number).splitlines()[-1]) for number in range(SHELVES)] == [1] * SHELVES
    assert [entry.message for entry in caplog.records if entry.name == "ctxledger"] == []


@each_framework
def test_one_agent_keeps_conversations_apart_and_off_the_event_loop(model, framework):
    steps = {"north": count(), "south": count(100)}
    threads = []

    def side_of(body):
        return re.search(r"Count the (\w+)", text_of(body))[1]

    def script(body):
        step = next(steps[side_of(body)])
        return Call(f"call_{step}", "shelf", {"number": step}) if step % 100 < 7 else "Done."

    def summarise(messages):
        threads.append(threading.current_thread())
        return "Seen: southern shelves." if "shelf 10" in text_of(messages) else "Seen: northern shelves."

    async def both():
        await asyncio.gather(*(agent.arun(f"Count the {side} side.") for side in steps))

    model.script = script
    agent = framework("chat", model.url, window=5000, reserved_output=RESERVED, summarise=summarise)
    asyncio.run(both())

    sent = {side: [body for body in model.bodies if side_of(body) == side] for side in steps}
    assert [re.findall(r"Seen: (\w+)ern", text_of(sent[side][-1])) for side in steps] == [["north"], ["south"]]
    assert len(threads) == sum(len(compactions(bodies)) for bodies in sent.values())
    assert threading.main_thread() not in threads


@each_framework
def test_a_wrong_spill_call_is_explained_and_the_run_goes_on(model, framework):
    replies = iter(
        [
            Call("a", "spill_read", {}),
            Call("b", "spill_query", {"id": "spill://" + "0" * 12, "sql": "SELECT 1"}),
            "Done.",
        ]
    )
    model.script = lambda body: next(replies)
    run(framework("chat", model.url, window=WINDOW), "arun")
    results = [history_of(body)[-1]["content"] for body in model.bodies[1:]]
    assert results[0] == "Error: spill_read needs id, a spill://ID."
    assert results[1].startswith("Error: ")


@pytest.mark.parametrize("api", ["chat", pytest.param("anthropic", marks=LANGCHAIN_TO_ANTHROPIC)])
def test_a_retry_sends_the_same_body(model, api):
    replies = iter([500, "Done."])
    model.script = lambda body: next(replies)
    LangChain(api, model.url, window=WINDOW, pins=[RULE]).run("Count the crates.")
    first, second = model.bodies
    assert second == first


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, marks=[LANGCHAIN_TO_ANTHROPIC] if "langchain" in code else [])
        for code in re.findall(r"```py\n(.*?)```", (ROOT / "docs/adapters.md").read_text("utf-8"), re.DOTALL)
    ],
    ids=lambda code: re.search(r"adapters\.(\w+)", code)[1],
)
def test_an_example_of_the_manual_reaches_the_model(model, code):
    with asyncio.Runner():
        exec(code, {})
    (body,) = model.bodies
    assert [tool["name"] for tool in body["tools"]] == ["spill_query", "spill_read"]


def test_history_that_the_provider_holds_is_refused(model):
    agent = OpenAIAgents("responses", model.url, window=WINDOW)
    with pytest.raises(LedgerError, match="previous_response_id"):
        asyncio.run(agent.runner.run(agent.agent, "Go on.", previous_response_id="resp_1"))
    assert model.bodies == []


def test_a_model_with_another_client_is_refused_by_name(model):
    with pytest.raises(LedgerError, match="TestModel"):
        asyncio.run(PydanticAI("chat", model.url, window=WINDOW).agent.run("Hello.", model="test"))


def test_a_fallback_model_is_fitted_too_and_the_originals_are_unchanged(model):
    from pydantic_ai import Agent
    from pydantic_ai.models.fallback import FallbackModel

    replies = iter([400, "Done.", "Done."])
    model.script = lambda body: next(replies)
    agent = PydanticAI("chat", model.url, window=WINDOW, pins=[RULE]).agent
    fallback = FallbackModel(agent.model, "anthropic:claude-sonnet-4-6")

    async def with_and_without():
        await agent.run("Hello.", model=fallback, model_settings={"max_retries": 0})
        await Agent(fallback).run("Hello.")

    asyncio.run(with_and_without())
    assert [(body["model"][:3], RULE in text_of(body)) for body in model.bodies] == [
        ("gpt", True),
        ("cla", True),
        ("gpt", False),
    ]


def test_a_large_result_is_a_notice_that_sql_can_follow(model):
    from langchain.agents import create_agent

    from ctxledger.tools.adapters.langchain import LedgerMiddleware

    def stock() -> str:
        """List the stock."""
        return "crate,weight\n" + "".join(f"C{number},{number}\n" for number in range(5000))

    def script(body):
        if len(model.bodies) == 1:
            return Call("a", "stock", {})
        pointer = re.search(r"spill://\w+", text_of(history_of(body)))[0]
        return (
            Call("b", "spill_query", {"id": pointer, "sql": "SELECT sum(weight) FROM t"})
            if len(model.bodies) == 2
            else "Done."
        )

    model.script = script
    create_agent("openai:gpt-5.5", [stock], middleware=[LedgerMiddleware(window=WINDOW)]).invoke(
        {"messages": "Weigh it all."}
    )
    assert model.billed(model.bodies[1]) < 2000
    assert str(sum(range(5000))) in text_of(history_of(model.bodies[2])[-1])
