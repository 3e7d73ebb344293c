"""What a script can do, and what it says when it cannot."""

import pytest
from support.commands import cli, cli_here
from support.doors import DOORS
from support.replies import numbered, pointer, text_block
from support.scripts import script_policy, spilled

ODD = "\ufeff" + "".join(f"行 {n}\0\r\n" for n in range(9000)) + "no line end\r"
TABLE = "id,name\n" + "".join(f"{n},name {n}\n" for n in range(9000))


@pytest.fixture(scope="module")
def host(launch_shared):
    return launch_shared("serve", policy=script_policy())


def run(host, code):
    return host.text("script_run", code=code)


def test_the_reply_is_what_was_printed_and_then_the_last_expression(host):
    assert run(host, "print('one', end='')\n{'two': 2}") == "one\n{'two': 2}"


def test_a_long_reply_spills(host):
    assert host.stored(run(host, "print('x' * 99999)")) == "x" * 99999 + "\n"


def test_a_spill_is_edited_and_written_back_exactly(host, tmp_path):
    id, file = pointer(spilled(host, "a", ODD)), tmp_path / "out"
    code = f"call('a/change', {{'log': {str(file)!r}, 'text': read('spill://{id}').replace('行 77', 'x')}})[:1]"
    host.text("script_run_write", code=code)
    assert file.read_bytes() == ODD.replace("行 77", "x").encode()


def test_saving_what_was_read_gives_the_same_spill(host):
    id = pointer(spilled(host, "a", ODD))
    assert run(host, f"save(read('{id}'))") == f"spill://{id}"


def test_a_pointer_inside_the_data_is_written_back_as_it_stands(host):
    inner = "{{spill://" + pointer(spilled(host, "a", TABLE)) + "}}"
    id = pointer(run(host, f"save('see {inner}')"))
    assert run(host, f"call('a/look', {{'text': read('{id}')}})") == f"see {inner}"


def test_a_pointer_that_the_script_writes_is_expanded(host):
    assert run(host, "call('a/look', {'text': '{{' + save('abc') + '}}'})") == "abc"


def test_a_lone_surrogate_in_a_spill_is_an_error(host):
    id = pointer(spilled(host, "a", numbered(4000) + "\ud800"))
    assert "lone surrogate" in host.error("script_run", code=f"read('{id}')")


def test_a_lone_surrogate_in_the_script_is_an_error(host):
    assert "lone surrogate" in host.error("script_run", code=r"save('\ud800')")


def test_rows_are_whole(host):
    id = pointer(spilled(host, "a", TABLE))
    assert (
        run(host, f"found = rows('{id}', 'FROM t')\nlen(found), found[-1]")
        == "(9000, {'id': 8999, 'name': 'name 8999'})"
    )


def test_rows_are_typed_and_lose_no_digit_or_column(host):
    sql = "SELECT 1 a, 2.50 a, 0.12345678901234567890123 b, NULL c, [true] d, DATE '2027-01-02' e, '7' f"
    expected = "[{'a': 1, 'a_2': 2.5, 'b': Decimal('0.12345678901234567890123'), 'c': None, 'd': [True], 'e': '2027-01-02', 'f': '7'}]"
    assert run(host, f"rows(save('x'), {sql!r})") == expected


def test_a_call_gives_a_large_result_whole(host):
    assert run(host, "len(call('a/look', {'text': 'x', 'times': 300000}))") == "300000"


def test_a_call_gives_structured_content_if_there_is_no_text(host):
    assert run(host, "call('a/look', {'result': {'content': [], 'structuredContent': {'n': 1}}})") == '{"n":1}'


@pytest.mark.parametrize(
    "code",
    [
        "call('a/look', [{'text': c, 'together': 3} for c in 'xyz'])",
        "import asyncio\nawait asyncio.gather(*[call('a/look', {'text': c, 'together': 3}) for c in 'xyz'])",
        "import asyncio\njobs = []\nfor c in call('a/look', {'text': 'xyz'}):\n  jobs.append(call('a/look', {'text': c, 'together': 3}))\nawait asyncio.gather(*jobs)",
        "import asyncio\nasync def f(c):\n  return await call('a/look', {'text': c, 'together': 3})\nawait asyncio.gather(*[f(c) for c in 'xyz'])",
    ],
)
def test_several_calls_are_open_at_once(host, code):
    assert run(host, code) == "['x', 'y', 'z']"


PARTIAL = "id,n\n1,2\n3,4\n(showing first 2 of 500 rows)"


@pytest.mark.parametrize(
    "code",
    [
        f"len(read(save({PARTIAL!r})))",
        f"len(rows(save({PARTIAL!r}), 'FROM t'))",
        f"len(call('a/look', {{'text': {PARTIAL!r}}}))",
        f"len(call('a/look', {{'result': {{'content': [{text_block('[1]')}], 'structuredContent': {{'has_more': True}}}}}}))",
    ],
)
def test_the_reply_repeats_that_the_data_was_partial(host, code):
    assert "may be partial" in run(host, code)


def test_what_is_saved_from_partial_data_is_partial(host):
    id = pointer(run(host, f"save(str(len(call('a/look', {{'text': {PARTIAL!r}}}))))"))
    assert "may be partial" in run(host, f"read('{id}')")


def test_an_image_that_was_left_out_is_named(host):
    result = {"content": [{"type": "image", "data": "AA==", "mimeType": "image/png"}]}
    assert "left out" in run(host, f"call('a/look', {{'result': {result}}})")


def test_an_error_result_raises(host):
    result = {"content": [text_block("no such file")], "isError": True}
    assert (
        run(host, f"try:\n  call('a/look', {{'result': {result}}})\nexcept Exception as e:\n  print(e)")
        == "a/look failed: no such file"
    )


def test_an_error_gives_the_line_the_calls_and_what_was_printed(host):
    assert host.error("script_run_write", code="print('so far')\ncall('a/change', {'text': 'x'})\n1 / 0") == (
        'Line 3: 1 / 0\nZeroDivisionError: division by zero\nCalls already sent:\na/change {"text":"x"}: ran\nPrinted:\nso far'
    )


def test_no_call_of_a_list_is_sent_if_one_has_wrong_arguments(host):
    assert "already sent" not in host.error("script_run", code="call('a/look', [{}, {'times': 'many'}])")


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("import pandas", "rows("),
        ("import io\nio.BytesIO()", "only StringIO"),
        ("import json\njson.loads(\"[{'a': 1}]\")", "rows(save(text))"),
        ("open('/etc/hosts')", "no files"),
        ("import os\nos.environ", "no files or environment"),
        ("import socket", "no network"),
        ("def f():\n  yield 1", "Build a list"),
        ("d = {1: 2}\ndel d[1]", "d.pop"),
        ("import re\nre.sub('a', lambda m: 'b', 'a')", "re.finditer"),
        ("class E(Exception): pass", "built-in class"),
        ("list(map(read, ['a']))", "comprehension"),
    ],
)
def test_what_the_sandbox_lacks_comes_with_advice(host, code, advice):
    assert advice in host.error("script_run", code=code)


@pytest.mark.parametrize(("imports", "name"), [("import csv, io", "io."), ("import csv; from io import StringIO", "")])
def test_csv_is_read_and_written_through_stringio(host, imports, name):
    code = f"""{imports}
out = {name}StringIO()
csv.writer(out).writerows([["import io", "b"], ["x,\\ny", 2]])
list(csv.DictReader({name}StringIO(out.getvalue())))"""
    assert run(host, code) == repr([{"import io": "x,\ny", "b": "2"}])


@pytest.mark.parametrize("skip", ["next(file)", "next(csv.reader(file))", "for line in file: break"])
def test_a_line_that_was_taken_from_a_stringio_is_not_read_again(host, skip):
    code = f"import csv, io\nfile = io.StringIO('Title\\na,b\\n1,2')\n{skip}\nlist(csv.DictReader(file))"
    assert run(host, code) == repr([{"a": "1", "b": "2"}])


def test_the_command_runs_a_file_with_the_policys_upstreams(policy, tmp_path):
    policy(script_policy())
    (tmp_path / "job.py").write_text("call('a/change', {'text': 'done'})")
    assert cli("script", tmp_path / "job.py") == "done\n"


def test_the_command_needs_no_upstream(tmp_path):
    (tmp_path / "job.py").write_text("read(save('kept'))")
    assert cli_here("script", tmp_path / "job.py") == "kept\n"


@pytest.mark.parametrize("kind", DOORS)
def test_in_either_door_an_edited_spill_goes_back_to_its_upstream(doors, kind):
    door = doors[kind]
    id = pointer(door.text("do", text=numbered(4000)))
    edited = door.text("script_run", code=f"save(read('{id}')[:12].upper())")
    assert door.text("do", text="{{" + edited + "}}") == "ENTRY NUMBER"
