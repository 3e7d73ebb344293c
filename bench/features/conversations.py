"""What reads a conversation of 200 messages, times the scale: assembly, adapters, audits and the restoring hook."""

import json
from contextlib import closing
from functools import cache, partial

from support.conversations import FORMATS, said, step
from support.frameworks import LangChain, OpenAIAgents, PydanticAI
from support.scripted_model import ScriptedModel
from support.transcripts import ClaudeLog

from features.feature import RUNS, Feature, cli, of_command, of_tool
from features.setting import json_lines

_WINDOW = 16_000
_LINES_OF_A_REPLY = 5


def features(setting):
    talk = _talk(setting, 200 * setting.scale + 1)

    def assembly(name, arguments):
        return of_tool(setting, name, "assemble_context", arguments, "assemble")

    yield assembly("assemble", lambda n: {"history": _at_run(talk, n), "window": _WINDOW})
    for format in FORMATS:
        yield assembly(f"assemble {format} calls", partial(_with_calls, setting, format))
    yield assembly("brief", lambda n: {"query": f"socket timed out {n}", "sources": [setting.log]})
    yield from _adapters(setting, talk)

    def request_log(_):
        requests = ({"messages": talk[: 20 + number % 20]} for number in range(100 * setting.scale))
        return setting.write("requests.jsonl", json_lines(requests))

    def restoring_event(n):
        path = _transcript(setting, n)
        return json.dumps({"hook_event_name": "SessionStart", "source": "compact", "transcript_path": str(path)})

    def audit_of_host(n):
        _transcript(setting, n)
        return ["audit", "--host", "claude-code"]

    yield of_command("audit", lambda n: ["audit", request_log(n)])
    yield of_command("audit of a host", audit_of_host, sign=f"{100 * setting.scale:,} calls")
    hook = {"CLI": lambda event: cli("hook", "claude-code", stdin=event)}
    yield Feature("restoring in a hook", restoring_event, hook, sign="Never push")


def _reply(setting, number):
    return "\n".join(setting.lines[_LINES_OF_A_REPLY * number :][:_LINES_OF_A_REPLY])


def _talk(setting, length):
    return [
        {"role": "assistant", "content": _reply(setting, number)}
        if number % 2 == 1
        else {"role": "user", "content": setting.lines[_LINES_OF_A_REPLY * number]}
        for number in range(length)
    ]


def _at_run(talk, number):
    """Each run has one more turn than the last."""
    return talk[: 2 * (number - RUNS)]


def _with_calls(setting, format, n):
    steps = (step(number, [_reply(setting, number)], format) for number in range(100 * setting.scale - RUNS + n))
    history = [said("user", "Find the fault.", format), *(message for each in steps for message in each)]
    return {"history": history, "format": format, "window": _WINDOW}


def _transcript(setting, n):
    """Each run writes another in the same place."""
    log = ClaudeLog().user("Find the fault. Never push.")
    for number in range(100 * setting.scale):
        log.tool("Bash", f"{n}\n{_reply(setting, number)}")
    return setting.write(".claude/projects/shop/log.jsonl", json_lines(log.lines))


def _adapters(setting, talk):
    """A whole turn, with the framework's own time and that of a stand-in for the model."""
    model = cache(lambda: setting.enter_context(closing(ScriptedModel())))
    turns = {
        "LangChain": (LangChain, lambda made, history: made.agent.invoke({"messages": history})["messages"][-1].text),
        "OpenAI Agents": (OpenAIAgents, lambda made, history: made.runner.run_sync(made.agent, history).final_output),
        "Pydantic AI": (PydanticAI, _pydantic_turn),
    }

    def feature(name, framework, turn):
        made = cache(lambda: framework("chat", model().url, window=_WINDOW))
        actions = {"Python": lambda given: turn(*given)}
        own_talk = [said("user", f"This is {name}.", "openai"), *talk[1:]]  # or it would continue another's
        return Feature(f"a turn in {name}", lambda n: (made(), _at_run(own_talk, n)), actions, sign="Done.")

    return [feature(name, *each) for name, each in turns.items()]


def _pydantic_turn(made, history):
    from pydantic_ai import ModelRequest, ModelResponse, TextPart  # only this row needs it installed

    earlier = [
        ModelRequest.user_text_prompt(each["content"])
        if each["role"] == "user"
        else ModelResponse([TextPart(each["content"])])
        for each in history[:-1]
    ]
    return made.agent.run_sync(history[-1]["content"], message_history=earlier).output
