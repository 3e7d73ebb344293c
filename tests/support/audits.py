"""Logs for `audit`."""

import json

from ctxledger.policies.model import AssemblePolicy
from ctxledger.tools.report.audit import audit

LONG = "".join(f"Rule {n}: keep the books in order.\n" for n in range(500))  # over every model's minimum


def log_of(*records):
    """A string is taken as a line that is already written."""
    return "".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in records)


def audited(*records):
    return audit(log_of(*records), "log", AssemblePolicy())


def causes(result):
    return [each.cause for each in result.breaks]
