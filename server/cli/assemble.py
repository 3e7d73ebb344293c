import argparse
import json

from ctxledger.policies.errors import LedgerError
from ctxledger.server.cli import read_text, say, shell_caller
from ctxledger.tools.assemble.tool import ASSEMBLE_CONTEXT
from ctxledger.tools.assemble.values import plain_arguments
from ctxledger.tools.text.jsonlines import read_values


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="JSON: assemble_context's arguments; - for standard input")
    parser.add_argument("--window", help="instead of the file's")


def run(args: argparse.Namespace) -> None:
    values = [value for _, value in read_values(read_text(args.file), args.file, spread=False)]
    if len(values) != 1 or not isinstance(values[0], dict | list):
        raise LedgerError(f"{args.file} must hold one JSON object with history and window.")
    arguments = values[0] if isinstance(values[0], dict) else {"history": values[0]}
    if args.window:
        arguments["window"] = args.window
    result = ASSEMBLE_CONTEXT(plain_arguments(arguments), shell_caller(args))
    say(json.dumps(result, ensure_ascii=False, indent=2))
