import pytest

from ctxledger.tools.text.masking import masked, without_keys


@pytest.mark.parametrize(
    "word",
    [
        "hunter",
        "-phunter",
        "--hunter2",
        "--db=hunter",
        "root:hunter@tcp(localhost:3306)/db",
        "/no/such/hunter",
        "https://me:hun/ter@hunter@example.com",
        "https://example.com/hunter/mcp",
        "https://example.com?hunter",
        "https://hunter0123456789.example.com",
        "sqlserver://db:1433;user=sa;password=hunter",
        "redis://db:6379,password=p@hunter",
        "https://example.com?password=p@hunter",
        "https://example.com --token hunter",
    ],
)
def test_an_argument_that_could_be_a_password_is_hidden(word):
    assert "hun" not in masked({"args": [word]})["args"][0]


@pytest.mark.parametrize(
    "word", ["@scope/server@1.2.3", "mcp-server-git", "-y", "--read-only", "https://a.example/v1/mcp"]
)
def test_packages_options_and_plain_addresses_are_shown(word):
    assert masked({"args": [word]}) == {"args": [word]}


@pytest.mark.parametrize("url", ["https://${HOST}:${PORT}/mcp", "http://[::1]:8080/sse", "https://${LOGIN}@a.example"])
def test_a_url_keeps_its_references_and_its_port(url):
    assert masked({"url": url}) == {"url": url}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Authorization: Bearer hunter\nnext", "Authorization: ***\nnext"),
        ("X-Auth: Basic hunter was refused", "X-Auth: *** was refused"),
        ("Cookie: theme=dark; id=hunter", "Cookie: ***"),
        ('{"password": "my hunter", "port": 1}', '{"password": *** "port": 1}'),
        ("--header X-Api-Key: hunter", "--header *** ***"),
    ],
)
def test_a_named_secret_is_hidden_with_all_its_words(text, shown):
    assert without_keys(text) == shown


@pytest.mark.parametrize(("unit", "shown"), [("sk-", "***"), ("token=", "token=***"), ("://@", "://***")])
def test_a_long_word_full_of_secrets_is_read_only_once(unit, shown):
    assert without_keys(unit * 30_000) == shown
