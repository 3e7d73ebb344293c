"""What commands share: their caller, their input and their output."""

import argparse
import sys

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.loader import active_policy
from ctxledger.tools.core.caller import Caller


def shell_caller(args: argparse.Namespace) -> Caller:
    return Caller(policy=active_policy(args.policy), host="cli")


def read_text(name: str) -> str:
    """A UTF-8 file, or standard input for `-`."""
    with sys.stdin.buffer if name == "-" else open(name, "rb") as file:
        try:
            return file.read().decode("utf-8-sig")
        except UnicodeError as error:
            raise LedgerError(f"{name} is not UTF-8 ({error}). Save it as UTF-8.") from None


def say(text: str) -> None:
    """Print as UTF-8 with the text's own line ends, whatever the platform's default."""
    if not text.endswith("\n"):
        text += "\n"
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))
    sys.stdout.buffer.flush()
