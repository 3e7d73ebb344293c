import argparse
import json
import sys

from ctxledger.policies.errors import warn

_ALWAYS_SMALL = 2000  # characters; a notice would save little, and this skips every slow import


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", metavar="HOST", help="claude-code")


def run(args: argparse.Namespace) -> None:
    """Whatever goes wrong, it prints nothing and exits with 0, so the host keeps its own result."""
    try:
        event = json.loads(sys.stdin.buffer.read())
        output = event["tool_response"]
        if args.host != "claude-code" or event["tool_name"] != "Bash" or output.get("isImage"):
            return
        if output.get("persistedOutputPath") or len(output["stdout"] + output.get("stderr", "")) > _ALWAYS_SMALL:
            from ctxledger.server.hooks.claude_code import guard_output

            if guarded := guard_output(output, event.get("cwd"), args.policy):
                print(
                    json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": guarded}})
                )
    except Exception as error:
        warn(f"the hook left the result as it is: {error!r}")
