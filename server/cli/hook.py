import gc
import json
import sys
from typing import TYPE_CHECKING, Any

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.server.hooks import CLIENT_NAMES, guarding, restoring

if TYPE_CHECKING:
    import argparse


class _Fields(dict[str, Any]):
    """An object in an event. It says which field the host left out."""

    def __missing__(self, name: str) -> None:
        raise LedgerError(f"the host's event has no {name}")


def configure(parser: "argparse.ArgumentParser") -> None:
    parser.add_argument("host", metavar="HOST", help=f"The host that sends the event: {', '.join(CLIENT_NAMES)}.")


def run(args: "argparse.Namespace") -> None:
    handle_event(args.host, args.policy)


def handle_event(host: str, policy: str | None) -> None:
    """Whatever goes wrong, it only warns and exits with 0, so the host goes on as it would without it.

    Where both answer one event, guarding only prepares, and its failure must not cost the model what is restored.
    """
    try:
        event = json.loads(sys.stdin.buffer.read(), object_hook=_Fields)
        name = str(event["hook_event_name"])
    except (ValueError, RecursionError, TypeError, LedgerError):
        warn("the hook changed nothing: its input is not a JSON object with a hook_event_name")
        return
    jobs = (("guard results", guarding.EVENTS, _guard), ("restore state", restoring.EVENTS, _restore))
    for job, events, answer_event in jobs:
        try:
            if name in events.get(host, {}) and (answer := answer_event(host, event, policy)):
                print(json.dumps(answer))
                return
        except Exception as error:
            reason = str(error) if isinstance(error, LedgerError | OSError) else repr(error)
            warn(f"the hook could not {job} at {name}: {reason}")


def _guard(host: str, event: dict[str, Any], policy: str | None) -> dict[str, Any] | None:
    from ctxledger.server.hooks.guarding.answer import answer_event

    return answer_event(host, event, policy)


def _restore(host: str, event: dict[str, Any], policy: str | None) -> dict[str, Any] | None:
    from ctxledger.server.hooks.caller import event_caller
    from ctxledger.server.hooks.restoring.answer import answer_event

    gc.disable()  # it would scan a long transcript's messages again and again, and this process ends soon
    return answer_event(host, event, event_caller(host, event, policy))
