import pytest
from ast_grep_py import SgRoot
from support.replies import printed_call
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill import guard, read
from ctxledger.tools.spill.outlines import definitions

# Each is a title, the name of a section, the text before it, the section, and the text after it.
SOURCES = [
    ("Python", "Store.get", "import os\n\nclass Store:\n    size = 1\n\n", "    # 取值\n    @cached(\n        1)\n    async def get(self):\n        return '''\ndef fake():\n'''\n", "\n    def put(self):\n        pass\n"),
    ("JavaScript", "load", "const fs = require('fs');\n\n", "/** Loads. */\nexport const load = async (a) => {\n  return '}';\n};\n", "function other() {}\n"),
    ("TypeScript", "Store.get", "export interface Key { id: string }\nexport class Store {\n", "  @memo()\n  get<T>(key: Key): T {\n    return this.all[key.id];\n  }\n", "}\n"),
    ("TypeScript", "App", "type Props = { a: string };\n", "export default function App({ a }: Props) {\n  return <b>{a}</b>;\n}\n", ""),
    ("Java", "Store.get", "package a.b;\n\npublic class Store {\n", "    @Override\n    public int get() {\n        return 1;\n    }\n", "}\n"),
    ("C#", "Store.Get", "using System;\nnamespace A;\npublic class Store\n{\n", "    public int Get()\n    {\n        return 1;\n    }\n", "}\n"),
    ("Go", "Store.Get", "package main\n\ntype Store struct{}\n\n", "// Get gets.\nfunc (s *Store) Get() int {\n\treturn 1\n}\n", ""),
    ("Rust", "Store::get", "use std::fmt;\nstruct Store<T>(T);\nimpl<T> Store<T> {\n", "    /// Gets.\n    #[inline]\n    pub fn get(&self) -> u8 {\n        1\n    }\n", "}\n"),
    ("C", "get", "#include <stdio.h>\ntypedef struct { int a; } Store;\n", "static char *\nget(struct s *a)\n{\n    return 0;\n}\n", ""),
    ("C++", "Store.get", "#include <map>\nnamespace a {\n", "template <class T>\nT& Store<T>::get() {\n    return x;\n}\n", "}\n"),
    ("Ruby", "Store#get", "require 'set'\nclass Store\n", "  def get(key)\n    @all[key]\n  end\n", "end\n"),
    ("PHP", "Store::get", "<?php\nclass Store {\n", "    public function get($key) {\n        return 1;\n    }\n", "}\n"),
    ("Kotlin", "Store.get", "package a.b\n\nclass Store {\n", "    fun get(): Int {\n        return 1\n    }\n", "}\n"),
    ("Swift", "Store.get", "import Foundation\n\nstruct Store {\n", "    func get() -> Int {\n        return 1\n    }\n", "}\n"),
    ("Shell", "build", "#!/bin/bash\n\n", "build() {\n  make all\n}\n", "build\n"),
]  # fmt: skip
EACH_LANGUAGE = pytest.mark.parametrize(
    ("title", "name", "before", "section", "after"), SOURCES, ids=[source[0] for source in SOURCES]
)
MODULE = "import os\n\n" + "".join(f"def step_{n}(a):\n    b = a + {n}\n    return b\n\n\n" for n in range(2000))


def body(reply):
    return reply.partition("\n")[2]


@EACH_LANGUAGE
def test_a_function_comes_whole_with_its_comments_and_decorators(title, name, before, section, after):
    assert body(read(put(before + section + after), section=name)) == section


@EACH_LANGUAGE
def test_the_language_is_found_without_a_file_name(title, name, before, section, after):
    assert body(read(put(before + section + after), section="*")).startswith(f"{title} code")


def test_numbered_lines_keep_their_numbers():
    numbered = "".join(f"{n:6}\t{line}\n" for n, line in enumerate(MODULE.splitlines(), 1))
    expected = "     8\tdef step_1(a):\n     9\t    b = a + 1\n    10\t    return b\n"
    assert body(read(put(numbered), section="step_1")) == expected


def test_code_in_a_fence_is_outlined():
    reply = read(put(f"Here is the file:\n```python\n{MODULE}```\n"), section="step_1")
    assert reply.startswith('[lines 10-12 of function "step_1" (10-12); end]')


def test_windows_line_ends_come_back_as_stored():
    assert body(read(put(MODULE.replace("\n", "\r\n")), section="step_1")).endswith("    return b\r\n")


def test_a_chinese_name_is_found():
    assert body(read(put(MODULE + "def 求和(a):\n    return a\n"), section="求和")) == "def 求和(a):\n    return a\n"


def test_a_notice_leads_to_the_largest_definition_and_counts_the_rest():
    notice = guard(MODULE + "class Engine:\n" + "    a = 1\n" * 50)
    assert printed_call(notice, "spill_read")["section"] == "Engine"
    assert "Not listed: 1,971 functions" in notice


def test_a_manual_with_examples_is_not_code():
    chapter = "## Use\n\nCall it like this, and see what it says.\n\n```python\ndef f(a):\n    return a\n```\n\n"
    assert body(read(put("# Manual\n\n" + chapter * 20), section="*")).startswith("Markdown")


def test_a_test_report_that_quotes_functions_is_not_code():
    report = "=== FAILURES ===\n" + "    def test_a():\n        assert 0\nE       assert 0\n" * 20
    with pytest.raises(LedgerError, match="no sections"):
        read(put(report), section="*")


@pytest.fixture
def parsed(monkeypatch):
    """The grammar of each parser that is run."""
    grammars = []

    def parse(text, grammar):
        grammars.append(grammar)
        return SgRoot(text, grammar)

    monkeypatch.setattr(definitions, "SgRoot", parse)
    return grammars


def test_code_is_parsed_once_for_all_its_sections(parsed):
    first, edited = (put(MODULE.replace("b = a + 7\n", f"b = a - {n}\n")) for n in (70, 71))
    assert "b = a + 8" in read(first, section="step_8")
    assert "b = a - 70" in read(first, section="step_7")
    assert parsed == ["python"]
    assert "b = a - 71" in read(edited, section="step_7")


def test_a_manual_is_not_parsed_for_the_sake_of_its_examples(parsed):
    manual = "".join(
        f"# Step {n}\n\nRun this from the folder of your project.\n\n```python\nimport os\ndef f{n}():\n    pass\n```\n\n"
        for n in range(50)
    )
    assert "def f7" in read(put(manual), section="Step 7")
    assert parsed == []


def test_code_with_an_example_in_a_docstring_is_still_code():
    source = '"""Use it so:\n```python\nstep_1(2)\n```\n"""\n' + MODULE
    assert "b = a + 7" in read(put(source), section="step_7")


def test_a_traceback_in_a_docstrings_example_does_not_make_code_a_log():
    source = '"""\n>>> 1 / 0\nTraceback (most recent call last):\nZeroDivisionError\n"""\n' + MODULE
    assert "b = a + 7" in read(put(source), section="step_7")


def test_a_headers_prototype_is_a_section_with_its_comment():
    header = "#include <stdio.h>\nint count;\nvoid (*hook)(int);\n\n/* Opens it. */\nAPI db_t *db_open(\n  const char *name\n);\nint db_close(int);\n"
    assert read(put(header), section="db_open").endswith(
        "/* Opens it. */\nAPI db_t *db_open(\n  const char *name\n);\n"
    )
    assert "2 definitions" in read(put(header), section="*")


def test_a_prototype_gives_way_to_its_function():
    source = "#include <stdio.h>\nstatic int get(void);\nstatic int sizes[] = {\n  1,\n};\nstatic int get(void) { return 7; }\n"
    assert read(put(source), section="get").endswith("]\nstatic int get(void) { return 7; }\n")


def test_a_methods_section_starts_at_the_documentation_of_its_overloads():
    method = "  /** Gets. */\n\n  get(key: string): string\n  get(key: number): number\n  get(key: any) {\n    return key\n  }\n"
    source = f"export interface Reader {{\n  get(key: any): any\n}}\nexport class Store {{\n  size = 1\n\n{method}}}\n"
    assert read(put(source), section="get").endswith(f"]\n{method}")


def test_macros_around_a_method_do_not_take_its_name():
    method = (
        "  /** Counts. */\n  LIB_NODISCARD LIB_CONSTEXPR\n  size_type\n  size() const LIB_NOEXCEPT\n  { return 1; }\n"
    )
    source = f"#include <map>\nLIB_BEGIN_NAMESPACE\ntemplate <class T>\nstruct vector {{\n{method}}};\n"
    assert read(put(source), section="vector.size").endswith(f"]\n{method}")


def test_a_shell_function_may_open_its_brace_on_the_next_line():
    source = "# Completion.\n" + "".join(f"_step_{n} ()\n{{\n\techo {n}\n}}\n\n" for n in range(3))
    assert read(put(source), section="_step_1").endswith("]\n_step_1 ()\n{\n\techo 1\n}\n")


def test_code_in_several_fences_is_outlined():
    text = f"a.py:\n```python\n{MODULE}```\nb.py:\n```python\ndef other():\n    return 7\n```\n"
    assert "return 7" in read(put(text), section="other")


def test_a_return_type_in_capitals_is_not_taken_for_a_macro():
    source = "#include <ssl.h>\nSSL_METHOD const *method(void) { return 0; }\nSSL_CTX\n*make(void) { return 0; }\n"
    assert "2-2 method\n3-4 make" in read(put(source), section="*")
