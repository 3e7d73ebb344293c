import re

import pytest
from support.replies import read_all
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill import read

CODE = "class A:\n    def run(self):\n        pass\n\nclass B:\n    def run(self):\n        return 2\n"


def refusal(id, name):
    with pytest.raises(LedgerError) as error:
        read(id, section=name)
    return str(error.value)


@pytest.mark.parametrize("filling", ["这是一行。\n" * 300, "很长" * 900 + "\nshort\n"], ids=["lines", "a long line"])
def test_the_pages_of_a_section_join_to_all_of_it(filling):
    section = f"## 中间\n\n{filling}\n"
    assert read_all(read, id=put(f"# Top\n\n{section}## End\n"), section="中间", max_chars=400) == section


def test_the_pages_of_the_outline_list_every_section():
    id = put("".join(f"## Part {n}\n\ntext\n\n" for n in range(200)))
    assert read_all(read, id=id, section="*", max_chars=900).count("## Part") == 200


def test_an_ambiguous_name_lists_the_candidates():
    assert refusal(put(CODE), "run").splitlines()[1:] == ['"A.run" (2-3 A.run)', '"B.run" (6-7 B.run)']


def test_each_candidate_of_identical_headings_reads_its_own_text():
    id = put("## Note\n\none\n## Note\n\ntwo\n")
    names = re.findall(r'^"(.*?)" \(', refusal(id, "Note"), re.M)
    assert [read(id, section=name).split()[-1] for name in names] == ["one", "two"]


def test_a_function_that_shares_its_name_with_methods_says_so():
    assert '2 more of this name, such as "A.run"' in read(put(CODE + "\ndef run():\n    pass\n"), section="run")


def test_an_unknown_name_names_near_ones():
    assert 'Near: "B.run"' in refusal(put(CODE), "B.rnu")


def test_plain_text_has_no_sections():
    assert "has no sections" in refusal(put("just words\n"), "*")


def test_offsets_that_a_model_fills_in_start_at_the_section():
    assert read(put(CODE), section="B", offset=1, char_offset=0).startswith('[lines 5-7 of class "B" (5-7); end]')


def test_an_offset_past_the_section_names_its_end():
    with pytest.raises(LedgerError, match="ends at line 3"):
        read(put(CODE), section="A", offset=5)


def test_a_section_cannot_be_given_with_grep():
    with pytest.raises(LedgerError, match="section alone"):
        read(put(CODE), section="A", grep="run")


def test_sections_that_start_on_one_line_have_names_of_their_own():
    id = put("<html><table>one</table><table>two</table>\n")
    assert read(id, section="table@1:2").endswith("]\n<table>two</table>")


def test_the_outline_of_a_long_chinese_line_gives_the_character_of_each_section():
    page = "<html><body>" + "".join(f"<h2>标题{n}</h2><p>{'中文' * 40}</p>" for n in range(1200))
    start, end = page.index("<h2>标题1198"), page.index("<h2>标题1199")
    assert f"{start}-{end} <h2> 标题1198" in read(put(page), section="*", offset=-2)
