import pytest
from support.conversations import assistant, step, user

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble import assemble_context


@pytest.mark.parametrize(
    ("messages", "format", "error"),
    [
        ([*step(0, ["a", "b"])[:2], user("y")], "openai", r"history\[1\] makes the call c0_1"),
        (step(0, ["a"])[1:], "openai", r"history\[1\] has a result for c0_0"),
        (step(0, ["a"], "anthropic"), "openai", r'history\[1\] is in the anthropic format. Pass format="anthropic"'),
        (step(0, ["a"], "openai"), "anthropic", r'history\[1\] is in the openai format. Pass format="openai"'),
        ([{"role": "developer", "content": "late"}], "anthropic", r"history\[1\] has the role developer"),
        ([{"role": "narrator", "content": "x"}], "openai", r"history\[1\] is not a valid message: role must be"),
        ([assistant(5)], "openai", r"history\[1\] is not a valid message: content must be"),
        ([assistant([{"type": "text"}])], "anthropic", r"history\[1\] lacks the field 'text'"),
    ],
)
def test_a_broken_history_is_refused_with_the_place_and_the_cause(messages, format, error):
    with pytest.raises(LedgerError, match=error):
        assemble_context(history=[user("x"), *messages], window=1000, format=format)
