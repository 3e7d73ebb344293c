import json
import re

from support.spills import put

from ctxledger.tools.spill import read

FILLER = "The service handles requests as usual. 服务运行正常。\n" * 6000
MANUAL = f"{FILLER}Certificates are rotated by renewCerts every night.\n{FILLER}数据库备份保留三十天。\n{FILLER}"


def test_an_english_question_finds_its_passage_and_names_the_lines():
    reply = read(put(MANUAL), search="When do we rotate the certificate?")
    assert "renewCerts" in reply
    assert re.match(r"\[lines (599\d|600[01])-600\d\]", reply)


def test_a_chinese_question_finds_its_passage():
    assert "三十天" in read(put(MANUAL), search="备份保留多久？")


def test_absent_words_find_nothing():
    assert "No passage" in read(put(MANUAL), search="zebra")


def test_chinese_is_found_in_escaped_json():
    id = put("\n".join(json.dumps({"error": text}) for text in ("正常", "磁盘已满")))
    assert "磁盘已满" in read(id, search="磁盘满了吗")
