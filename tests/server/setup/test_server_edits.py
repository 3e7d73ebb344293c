import tomllib
from types import SimpleNamespace

import pytest
from support.commands import cli, cli_here
from support.configs import given_config, servers_in, use_scratch_user

from ctxledger.server.setup.hosts import HOSTS


@pytest.fixture(scope="module", params=HOSTS)
def installed(request, tmp_path_factory):
    """What each step of install, install again and uninstall did to one host's config."""
    host, folder, seen = request.param, tmp_path_factory.mktemp("installed"), SimpleNamespace()
    run = cli if host == "cursor" else cli_here
    with pytest.MonkeyPatch.context() as patch:
        use_scratch_user(patch, folder / "user")
        patch.setenv("CTXLEDGER_HOME", str(folder / "home"))
        patch.delenv("CTXLEDGER_POLICY", raising=False)
        path = given_config(host)
        path.chmod(0o640)
        seen.old_data, seen.old_mode, seen.old_servers = path.read_bytes(), path.stat().st_mode, servers_in(host)
        seen.host, seen.listing = host, run("install")
        seen.dry_output, seen.dry_data = run("install", host, "--dry-run"), path.read_bytes()
        seen.output = run("install", host)
        seen.data, seen.mode, seen.servers = path.read_bytes(), path.stat().st_mode, servers_in(host)
        seen.second_output, seen.second_data = run("install", host), path.read_bytes()
        run("uninstall", host)
        seen.uninstalled_data = path.read_bytes()
    return seen


def test_install_with_no_host_lists_those_found(installed):
    assert installed.host in installed.listing


def test_a_dry_run_shows_the_change_and_writes_nothing(installed):
    assert "wrap" in installed.dry_output
    assert installed.dry_data == installed.old_data


def test_our_entry_is_added_after_the_others(installed):
    assert list(installed.servers) == ["files", "bare", "far", "ctxledger"]


def test_a_server_is_wrapped_with_its_arguments(installed):
    command_line = ["npx", *installed.old_servers["files"]["args"]]
    assert installed.servers["files"]["args"][-len(command_line) :] == command_line


def test_a_server_with_no_arguments_is_wrapped(installed):
    assert installed.servers["bare"]["args"][-2:] == ["--", "bare"]


def test_a_wrapped_server_does_not_list_the_spill_tools_again(installed):
    assert "--no-tools" in installed.servers["bare"]["args"]


def test_a_remote_server_is_left_alone_with_a_remark(installed):
    assert installed.servers["far"] == installed.old_servers["far"]
    assert "Left far alone: it is remote" in installed.output


def test_no_secret_is_shown(installed):
    assert "hunter" not in installed.output


def test_comments_and_unknown_keys_stay(installed):
    assert [text for text in (b"the runner", b"always", b"remote", b"kept") if text not in installed.data] == []


def test_permissions_stay(installed):
    assert installed.mode == installed.old_mode


def test_a_second_install_changes_nothing(installed):
    assert "Nothing to change" in installed.second_output
    assert installed.second_data == installed.data


def test_uninstall_restores_the_original_bytes(installed):
    assert installed.uninstalled_data == installed.old_data


@pytest.mark.parametrize("host", ["cursor", "codex"])
def test_only_the_chosen_servers_are_wrapped(host):
    given_config(host)
    cli_here("install", host, "--only", "files")
    assert "wrap" in servers_in(host)["files"]["args"]
    assert "args" not in servers_in(host)["bare"]


def test_a_mistaken_server_name_is_answered_with_the_nearest():
    given_config("cursor")
    assert "Did you mean bare?" in cli("install", "cursor", "--skip", "bar", status=1)


def test_a_renamed_server_is_still_unwrapped():
    path = given_config("codex", 'mcp_servers.a.command = "x"\nmcp_servers.a.args = ["-p"]\nmodel = "m"\n')
    cli_here("install", "codex")
    path.write_text(path.read_text().replace("servers.a.", "servers.b."))
    cli_here("uninstall", "codex")
    assert tomllib.loads(path.read_text()) == {"mcp_servers": {"b": {"command": "x", "args": ["-p"]}}, "model": "m"}
