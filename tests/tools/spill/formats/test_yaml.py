import subprocess
import sys

import pytest
from support.documents import SURROUNDINGS, reading_of
from support.spills import query_text


def orders(count):
    return "".join(f"- id: {number}\n  name: 茶 {number}\n  amount: {number}.5\n" for number in range(1, count + 1))


@pytest.mark.parametrize("surrounding", SURROUNDINGS)
def test_records_are_rows_whatever_is_around_them(surrounding):
    reading = reading_of(SURROUNDINGS[surrounding](orders(12)))
    assert (reading.forms, reading.rows, reading.notes) == (["YAML"], [12], "")


def test_sql_adds_a_column():
    assert query_text(orders(3), "SELECT sum(amount) FROM t").splitlines()[1] == "7.5"


def test_a_key_after_the_rows_says_that_they_are_partial():
    assert "has_more: true" in reading_of(f"type: data\ndata:\n{orders(5)}has_more: true\n").notes


def test_scalars_stay_as_written():
    text = "- v: 3.10\n  c: NO\n  n: 007\n  s: +1\n  e: ~\n- v: 3.9\n  c: on\n  n: 12\n  s: 123e456\n  e: 2\n"
    assert reading_of(text).value == [
        {"v": "3.10", "c": "NO", "n": "007", "s": "+1", "e": None},
        {"v": "3.9", "c": "on", "n": "12", "s": "123e456", "e": 2},
    ]


def test_control_characters_and_block_scalars_survive():
    text = '- a: "x\\0\\e"\n  b: |\n    "one": 1.50\n\n    two\n- a: y\n  b: z\n'
    assert reading_of(text).value[0] == {"a": "x\0\x1b", "b": '"one": 1.50\n\ntwo\n'}


@pytest.mark.parametrize("start", ["", "---\n"])
def test_each_document_is_a_row(start):
    text = start + "---\n".join(f"kind: Pod\nmetadata:\n  name: p{number}\n" for number in range(4))
    assert reading_of(text).rows == [4]


@pytest.mark.parametrize(
    "item", ["- {id: 1, n: 2}\n", "-\n  id: 1\n  n: 2\n", "  - id: 1\n    n: 2\n", "- a:\n  - x\n  n: 2\n", "- id: 1\n"]
)
def test_other_styles_of_record_are_read(item):
    assert reading_of(item * 6).rows == [6]


def test_pages_that_repeat_their_keys_are_all_read():
    assert reading_of(f"page: 1\ndata:\n{orders(5)}page: 2\ndata:\n{orders(7)}").rows == [5, 7]


def test_a_labelled_line_before_the_list_is_prose():
    assert reading_of(f"Status: ok\n{orders(5)}Elapsed: 3 ms\n").rows == [5]


def test_aliases_and_merges_are_resolved():
    text = "# Services\nbase: &base\n  port: 80\nweb:\n  <<: *base\n  name: web\n# The end\n"
    assert reading_of(text).value["web"] == {"port": 80, "name": "web"}


@pytest.mark.parametrize(
    "aliases",
    ["a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "a: &a [*a]\n"],
    ids=["exponential", "circular"],
)
def test_aliases_that_would_blow_up_are_left_as_written(aliases):
    assert "aliases (*name) are left as written" in reading_of(f"data:\n{orders(3)}{aliases}").notes


@pytest.mark.parametrize("rest", ["- id: 6\n  name: 'Ana", "- id: 6\n  na", "- id: 6\n  name: a: b\n" + orders(4)])
def test_broken_yaml_is_read_up_to_the_broken_record_and_says_so(rest):
    reading = reading_of(orders(5) + rest)
    assert reading.rows == [5]
    assert "from line 16 on was not read" in reading.notes


def test_a_cut_that_still_parses_is_noted():
    assert "cut off inside the last record" in reading_of(orders(5) + "- id: 6\n  name: An").notes


def test_a_notice_samples_a_large_value_and_still_sees_its_last_keys():
    reading = reading_of(f"data:\n{orders(15_000)}truncated: true\n", is_thorough=False)
    assert not reading.is_exact
    assert reading.rows[0] == pytest.approx(15_000, rel=0.1)
    assert "truncated: true" in reading.notes


@pytest.mark.parametrize(
    "text",
    [
        "Steps:\n- Open the door\n- Close it\n",
        "- Name: Ana\n- Age: 31\n- City: Lima\n",
        "- Fruit:\n  - apple\n  - pear\n- Bread:\n  - rye\n",
        "---\ntitle: A post\nauthors:\n- name: a\n  at: b\n- name: c\n  at: d\n---\n\n# A post\n\nSome words.\n",
        "INFO: started\nERROR: disk full\nINFO: stopped\n" * 20,
        '```yaml\n- banner:\n  - link "Home":\n    - /url: /\n- list:\n  - listitem: One\n```\n',
        "try:\n    run()\nexcept OSError:\n    pass\nelse:\n    size: int = 1\n",
    ],
    ids=["steps", "labelled list", "nested list", "front matter", "log", "snapshot", "code"],
)
def test_text_that_only_parses_as_yaml_is_not_yaml(text):
    reading = reading_of(text)
    assert "YAML" not in [*reading.forms, *reading.notes.split()]


def test_records_by_name_are_all_read_whatever_the_names():
    names = ["Ana", "O'Brien", "Order 1", "茶", "Cy Diaz", "Bo"]
    assert reading_of("".join(f"{name}:\n  age: 3\n  city: Lima\n" for name in names)).rows == [6]


def test_a_python_class_is_not_yaml():
    assert reading_of("class Point:\n    x: int\n    y: int\n").forms == []


@pytest.mark.parametrize("value", ["[!a !b !c !d]", "&a\n    & & & & &"])
def test_a_value_with_too_many_tags_or_anchors_does_not_crash_the_process(value):
    code = "import sys; from ctxledger.tools.spill import guard; print(guard(sys.stdin.read()))"
    text = orders(5) + f"- id: 6\n  name: {value}\n" + orders(3000)
    command = [sys.executable, "-X", "utf8", "-c", code]
    assert b"spill://" in subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


def test_tags_that_are_nested_as_in_cloudformation_are_read():
    assert reading_of(orders(5) + "- id: 6\n  name: !If\n    - !Ref a\n    - !Ref b\n").rows == [6]


def test_an_alias_above_a_stray_anchor_does_not_crash_the_process():
    code = (
        "from ctxledger.tools.spill.formats.yaml_json import yaml_as_json; print(yaml_as_json(b'a: *a\\n&a ').problem)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "left as written" in printed
