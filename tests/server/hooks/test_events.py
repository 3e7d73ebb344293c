import subprocess

import pytest
from support.commands import CTXLEDGER


@pytest.mark.parametrize(
    ("sent", "warning"),
    [
        ('{"hook_event_name": "SessionStart"}', "the host's event has no session_id"),
        ("[]", "its input is not a JSON object with a hook_event_name"),
    ],
)
def test_an_event_that_lacks_something_gets_one_warning_that_names_it(sent, warning):
    done = subprocess.run([*CTXLEDGER, "hook", "claude-code"], input=sent, capture_output=True, text=True, check=True)
    (line,) = done.stderr.splitlines()
    assert (done.stdout, line.rpartition(": ")[2]) == ("", warning)
