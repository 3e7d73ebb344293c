import json

from support.commands import cli


def test_the_hook_is_added_to_the_users_settings(user):
    cli("install", "claude-code", "--hooks")
    (group,) = json.loads((user / ".claude/settings.json").read_text())["hooks"]["PostToolUse"]
    assert "hook claude-code" in group["hooks"][0]["command"]


def test_the_hook_is_added_once():
    cli("install", "claude-code", "--hooks")
    assert "Nothing to change" in cli("install", "claude-code", "--hooks")


def test_uninstall_keeps_a_hook_that_the_user_put_beside_ours(user):
    cli("install", "claude-code", "--hooks")
    path, theirs = user / ".claude/settings.json", {"type": "command", "command": "lint"}
    settings = json.loads(path.read_text())
    settings["hooks"]["PostToolUse"][0]["hooks"].append(theirs)
    path.write_text(json.dumps(settings))
    cli("uninstall", "claude-code")
    assert json.loads(path.read_text())["hooks"]["PostToolUse"] == [{"matcher": "Bash", "hooks": [theirs]}]


def test_a_hook_beside_ours_is_not_shown(user):
    cli("install", "claude-code", "--hooks")
    path = user / ".claude/settings.json"
    settings = json.loads(path.read_text())
    settings["hooks"]["PostToolUse"][0]["hooks"].append({"type": "command", "command": "notify hunter2"})
    path.write_text(json.dumps(settings))
    assert "hunter" not in cli("uninstall", "claude-code")


def test_uninstall_takes_out_the_containers_that_it_added(user):
    cli("install", "claude-code", "--hooks")
    path = user / ".claude/settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": "m"}))
    cli("uninstall", "claude-code")
    assert json.loads(path.read_text()) == {"model": "m"}
