import pytest
from support.commands import cli, cli_here, posix_only

REQUEST = b'{"messages": [{"role": "user", "content": "hello"}]}'


@posix_only
@pytest.mark.parametrize("command", [("memory", "export"), ("report", "--html"), ("audit", "-", "--html")])
def test_a_new_file_is_open_to_the_user_alone(tmp_path, command):
    cli(*command, tmp_path / "out", stdin=REQUEST, umask=0)
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


@posix_only
def test_a_page_that_replaces_a_public_file_is_private(tmp_path):
    file = tmp_path / "page.html"
    file.touch()
    file.chmod(0o644)
    cli_here("report", "--html", file)
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_page_replaces_all_of_a_longer_file(tmp_path):
    file = tmp_path / "page.html"
    file.write_bytes(b"\0" * 100_000)
    cli_here("report", "--html", file)
    assert b"\0" not in file.read_bytes()


@posix_only
def test_a_page_can_go_to_a_pipe():
    assert "</html>" in cli("report", "--html", "/dev/stdout")
