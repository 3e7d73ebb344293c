import pytest
from support.conversations import sent, user, work

from ctxledger.tools.assemble import assemble_context

HISTORY = [user("Go."), *work(20), user("Now the docs."), *work(2, 20)]


def test_by_default_nothing_is_compacted_while_there_is_room():
    assert sent(assemble_context(history=HISTORY, window=100_000, phases=[41])) == HISTORY


@pytest.mark.parametrize("trigger", ["trigger: incremental, increment: 3000", "trigger: phase"])
def test_other_triggers_compact_before_the_window_is_full(policy, trigger):
    policy(f"assemble: {{{trigger}}}")
    result = assemble_context(history=HISTORY, window=100_000, phases=[41])
    assert result["dropped"]
    assert sent(result)[-4:] == HISTORY[-4:]
