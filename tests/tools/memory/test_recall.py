import pytest

from ctxledger.tools.memory import forget, search, write


def keys(query, **filters):
    return [entry.key for entry in search(query, **filters).entries]


@pytest.mark.parametrize(
    ("query", "key"),
    [
        ("Which function retries uploads?", "code"),
        ("retry_upload", "code"),
        ("maxRetryCount", "code"),
        ("src/net/client.py", "code"),
        ("C++", "cpp"),
        ("c", "c"),
        ("部署", "zh"),
        ("Redis 缓存多久过期？", "zh"),
        ('cafe" OR (NEAR* -', "trip"),
        ("where did I go", "trip"),
        ("what happened in March 2021?", "trip"),
        ("Will", "name"),
    ],
)
def test_a_query_of_any_form_finds_its_entry_first(query, key):
    write("retryUpload in src/net/client.py honours MAX_RETRY_COUNT.", key="code")
    write("The engine is in C++.", key="cpp")
    write("The driver is in C.", key="c")
    write("部署之后Redis缓存十分钟过期。", key="zh")
    write("I went to a café.", key="trip", at="2021/3/5")
    write("Will owns billing", key="name")
    assert keys(query)[0] == key


@pytest.fixture
def conversation():
    write("Ann: Which database shall we use?", key="question", thread="t", at="2024-05-01", tags=["Talk"])
    write("Bo: Postgres, I think.", key="answer", thread="t", at="2024-05-02T18:00", tags=["talk", "x"])


def test_an_answer_is_found_by_the_words_of_its_question(conversation):
    assert keys("database") == ["question", "answer"]


def test_an_empty_query_gives_the_newest_first(conversation):
    assert keys("") == ["answer", "question"]


def test_an_entry_must_have_every_tag_in_any_case(conversation):
    assert keys("database", tags=["TALK", "x"]) == ["answer"]


def test_since_and_until_both_include_their_day(conversation):
    assert keys("database", since="2024-05-02", until="2024-05-02") == ["answer"]


def test_a_blank_date_is_no_filter(conversation):
    assert keys("database", since=" ") == ["question", "answer"]


def test_a_forgotten_entry_leaves_its_neighbours_side_by_side(conversation):
    write("Cy: Agreed.", key="third", thread="t")
    write("Di: Fine.", key="fourth", thread="t")
    assert "fourth" not in keys("database")
    forget("answer")
    assert keys("database") == ["question", "third", "fourth"]


def test_a_speaker_whom_the_query_names_comes_first():
    write("Ann: I like tea.", key="first", thread="one")
    write("Bo: I like tea.", key="second", thread="two")
    assert keys("What does Ann like?")[0] == "first"


def test_the_newer_entry_wins_a_tie():
    write("port one", key="older")
    write("port two", key="newer")
    assert keys("port", limit=1) == ["newer"]


@pytest.mark.parametrize(
    ("scope", "expected"),
    [(None, {"ours", "shared"}), ("project", {"ours"}), ("global", {"shared"}), ("all", {"ours", "shared", "theirs"})],
)
def test_the_scope_chooses_whose_memories_are_searched(tmp_path, monkeypatch, scope, expected):
    for project in ("theirs", "ours"):
        (tmp_path / project).mkdir()
        monkeypatch.chdir(tmp_path / project)
        write("port", key=project)
    write("port", key="shared", scope="global")
    assert set(keys("port", scope=scope)) == expected
