import subprocess
import sys

import pytest
from support.replies import numbered, pointer
from support.spills import PRICES, put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill import guard, query, read


def test_guard_passes_small_text():
    assert guard("small") == "small"


def test_the_same_text_gets_the_same_notice():
    assert guard(numbered(9000)) == guard(numbered(9000))


def test_a_policy_applies_to_its_call_only():
    text = numbered(500)
    assert "spill://" in guard(text, policy="lean")
    assert guard(text) == text


def test_a_policy_file_sets_the_limits_of_a_read(tmp_path):
    (tmp_path / "small.yaml").write_text("spill: {max_chars: 500}")
    assert len(read(put(numbered(500)), policy=tmp_path / "small.yaml")) <= 500


def test_a_home_has_its_own_policy(tmp_path):
    (tmp_path / "policy.yaml").write_text("extends: lean")
    assert "spill://" in guard(numbered(500), home=tmp_path)


def test_a_spill_is_read_and_queried_in_the_home_that_stored_it(tmp_path):
    id = pointer(guard(numbered(9000), home=tmp_path))
    assert read(id, offset=2, limit=1, home=tmp_path).endswith("\nentry number 2 of the list\n")
    assert query(id, sql="SELECT count(*) FROM t", home=tmp_path).startswith("count\n9000")


def test_another_home_does_not_have_the_spill(tmp_path):
    id = pointer(guard(numbered(9000), home=tmp_path))
    with pytest.raises(LedgerError, match="There is no spill"):
        read(id)


def test_read_with_no_id_lists_recent_spills():
    id = put("some text")
    assert read() == f"spill://{id} server/tool, 9 chars, 0 min ago"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"limit": 0}, "limit"),
        ({"offset": 2, "char_offset": 2}, "not both"),
        ({"grep": "a", "search": "a"}, "not both"),
    ],
)
def test_wrong_arguments_to_read_are_refused(arguments, message):
    with pytest.raises(LedgerError, match=message):
        read(put("a\nb\n"), **arguments)


def test_a_query_needs_sql_or_a_path():
    with pytest.raises(LedgerError, match="Give sql or path"):
        query(put(PRICES))


def printed_by(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, timeout=120).stdout.decode()


def test_importing_and_using_the_api_changes_no_setting_of_the_application():
    code = """if True:
        import csv, json, logging, os, re, signal, sys, warnings

        def show_settings():
            handlers = [signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM), logging.root.handlers]
            limits = [csv.field_size_limit(), sys.getrecursionlimit(), sys.get_int_max_str_digits()]
            others = [csv.list_dialects(), os.getcwd(), sys.path, warnings.filters, hash(frozenset(os.environ.items()))]
            print(json.dumps(repr([handlers, limits, others])))

        show_settings()
        from ctxledger.tools.spill import guard, query, read
        id = re.search("spill://[0-9a-f]+", guard("a,b\\n" + "1,2\\n" * 20_000))[0]
        read(id), read(id, grep="1"), read(id, search="b"), query(id, sql="SELECT sum(a) FROM t")
        show_settings()
    """
    before, after = printed_by(code).splitlines()
    assert after == before


def test_a_notice_does_not_depend_on_the_applications_csv_limit():
    code = """if True:
        import csv
        from ctxledger.tools.spill import guard

        text = "id,note\\n" + "1,a note of some length\\n" * 9000
        usual = guard(text)
        csv.field_size_limit(5)
        print("CSV, 9,000 rows" in usual, guard(text) == usual)
    """
    assert printed_by(code).split() == ["True", "True"]


@pytest.mark.parametrize("value", [{"a": 1}, ["a"], b"a", None])
def test_guard_names_the_type_of_a_value_that_is_not_text(value):
    with pytest.raises(LedgerError, match=f"`text` must be a str, not {type(value).__name__}"):
        guard(value)


@pytest.mark.parametrize("option", ["policy", "home", "tool"])
@pytest.mark.parametrize("value", [{"spill": {"max_chars": 500}}, {}])
def test_a_dict_as_an_option_is_refused_by_name(option, value):
    with pytest.raises(LedgerError, match=f"`{option}` must be .*, not dict"):
        guard("small", **{option: value})
