from support.conversations import sent, user

from ctxledger.tools.assemble import assemble_context


def with_system(system):
    return assemble_context(history=[user("Go.")], window=9000, system=system)


def test_a_volatile_variable_is_left_empty_and_others_stay():
    assert sent(with_system("Now: {{ current_date_time }}{{ name }}"))[0] == {
        "role": "system",
        "content": "Now: {{ name }}",
    }


def test_a_volatile_variable_gives_a_warning():
    assert "current_date_time" in with_system("Now: {{ current_date_time }}")["warnings"][0]


def test_a_date_gives_a_warning_with_its_line():
    assert "system line 2" in with_system("Rules.\nBuilt 2025-03-01.")["warnings"][0]
