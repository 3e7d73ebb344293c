import pytest
from support.commands import cli, posix_only

from ctxledger.server.cli import _wrap_arguments, build_parser


@pytest.mark.parametrize(
    "line",
    [
        "wrap -- server",
        "wrap --",
        "wrap --name=a=b --no-tools --policy lean --home=/h -- server --name other -- -x",
        "wrap --name first --name second -- server",
    ],
)
def test_the_usual_command_lines_are_read_as_the_parser_reads_them(line):
    assert vars(_wrap_arguments(line.split())) == vars(build_parser("wrap").parse_args(line.split()))


@pytest.mark.parametrize(
    "line",
    [
        "wrap --name -- server",
        "wrap --name --no-tools a -- server",
        "wrap --no-tools=yes -- server",
        "wrap --help -- server",
        "wrap --url https://example.com --",
        "wrap npx -- server",
    ],
)
def test_other_command_lines_are_left_to_the_parser(line):
    assert _wrap_arguments(line.split()) is None


@posix_only
def test_a_policy_that_comes_through_a_pipe_is_read_whole():
    complaint = cli("wrap", "--policy", "/dev/stdin", "--", "true", stdin=b"nonsense: 1\n", status=1)
    assert "nonsense: unknown key" in complaint
