import argparse

from ctxledger.server.cli.host_changes import add_change_options, apply_changes
from ctxledger.server.cli.host_options import config_path, hook_settings_path, may_have_own_hook
from ctxledger.server.setup.change import ConfigChange
from ctxledger.server.setup.hook_edits import remove_hook
from ctxledger.server.setup.hosts import HOSTS
from ctxledger.server.setup.server_edits import remove_from_servers

configure = add_change_options


def run(args: argparse.Namespace) -> None:
    path = config_path(args)
    host = HOSTS[args.host]
    changes = [ConfigChange(path, host, _undo_servers)]
    if may_have_own_hook(args):
        changes.append(ConfigChange(hook_settings_path(args), host, _undo_hook))
    apply_changes(changes, args, undoing=True)


def _undo_servers(change: ConfigChange) -> None:
    if not change.restore():
        empty_args = change.footprint.empty_args
        remove_from_servers(change.config, change.host, own_entry=change.record.own_entry, empty_args=empty_args)
        change.footprint.remove_emptied(change.config)


def _undo_hook(change: ConfigChange) -> None:
    if not change.restore():
        remove_hook(change.config)
        change.footprint.remove_emptied(change.config)
