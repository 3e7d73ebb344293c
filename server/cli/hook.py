import argparse
import json
import sys
from typing import Any

from ctxledger.policies.errors import warn

_ALWAYS_SMALL = 2000  # characters; a notice would save little, and this skips every slow import


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", metavar="HOST", help="claude-code")


def run(args: argparse.Namespace) -> None:
    """Whatever goes wrong, it prints nothing and exits with 0, so the host keeps its own result."""
    try:
        event = json.loads(sys.stdin.buffer.read())
        if args.host == "claude-code" and _may_be_large(event):
            from ctxledger.server.hooks.claude_code import answer_event

            if answer := answer_event(event, args.policy):
                print(json.dumps(answer))
    except Exception as error:
        warn(f"the hook left the result as it is: {error!r}")


def _may_be_large(event: dict[str, Any]) -> bool:
    output = event["tool_response"]
    if event["tool_name"] != "Bash" or output.get("isImage"):
        return False
    if output.get("persistedOutputPath"):
        return True
    return len(output["stdout"]) + len(output.get("stderr", "")) > _ALWAYS_SMALL
