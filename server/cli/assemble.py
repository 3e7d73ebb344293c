import argparse
import json

from ctxledger.policies.errors import LedgerError
from ctxledger.server.cli.shell import read_text, say, shell_caller
from ctxledger.tools.assemble.tool import ASSEMBLE_CONTEXT
from ctxledger.tools.assemble.values import plain_arguments
from ctxledger.tools.text.jsonlines import read_values
from ctxledger.tools.text.jsonvalues import Json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="A JSON file of assemble_context's arguments. Give - for standard input.",
    )
    parser.add_argument("--window", help="The size of the window in tokens, which replaces the one in the file.")
    parser.add_argument("--query", help="Print a brief for this task or question. No FILE is needed.")
    parser.add_argument(
        "--source", action="append", metavar="POINTER", help="Search this spill for the brief too. It may be repeated."
    )


def run(args: argparse.Namespace) -> None:
    if args.file is None and args.query is None:
        raise LedgerError("Give a FILE of arguments, or --query for a brief.")
    arguments = {} if args.file is None else _arguments_in(args.file)
    options = {"window": args.window, "query": args.query, "sources": args.source}
    arguments |= {name: value for name, value in options.items() if value}
    result = ASSEMBLE_CONTEXT(plain_arguments(arguments), shell_caller(args))
    say(result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, indent=2))


def _arguments_in(file: str) -> Json:
    values = [value for _, value in read_values(read_text(file), file, spread=False)]
    if len(values) != 1 or not isinstance(values[0], dict | list):
        raise LedgerError(f"{file} must hold one JSON object with history and window, or with query.")
    return values[0] if isinstance(values[0], dict) else {"history": values[0]}
