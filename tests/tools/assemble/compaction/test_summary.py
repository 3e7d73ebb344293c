from support.conversations import sent, user, work

from ctxledger.tools.assemble import assemble_context
from ctxledger.tools.tokens import count_tokens

HISTORY = [user("Go."), *work(60)]


def note_of(result):
    return sent(result)[1]["content"]


def test_summarise_is_called_once_for_each_compaction_with_the_original_messages():
    given, notes, state = [], set(), None

    def summarise(messages):
        given.append(messages)
        return f"{len(messages)} messages went by."

    for end in range(3, len(HISTORY) + 1, 2):
        result = assemble_context(history=HISTORY[:end], window=8000, state=state, summarise=summarise)
        state = result["state"]
        if result["dropped"]:
            notes.add(note_of(result))
            assert f"Summary: {len(given[-1])} messages went by." in note_of(result)
    assert len(given) == len(notes) > 1
    assert given[-1] == HISTORY[1 : len(given[-1]) + 1]


def test_a_long_summary_is_shortened_to_fit():
    note = note_of(assemble_context(history=HISTORY, window=8000, summarise=lambda _: "很长的摘要。" * 9000))
    assert "很长的摘要" in note
    assert count_tokens(note) < 8000 * 0.2


def test_if_summarise_raises_the_record_stands_alone_with_a_warning():
    result = assemble_context(history=HISTORY, window=8000, summarise=lambda _: 1 / 0)
    assert sent(result) == sent(assemble_context(history=HISTORY, window=8000))
    assert "ZeroDivisionError" in result["warnings"][0]
