import argparse

from ctxledger.server.cli.host_changes import add_change_options, apply_changes
from ctxledger.server.cli.host_options import config_path, hook_settings_path
from ctxledger.server.setup.change import ConfigChange
from ctxledger.server.setup.config import read_if_exists
from ctxledger.server.setup.hook_edits import remove_hook
from ctxledger.server.setup.hosts import HOSTS
from ctxledger.server.setup.server_edits import remove_from_servers

configure = add_change_options


def run(args: argparse.Namespace) -> None:
    path = config_path(args)
    host = HOSTS[args.host]
    servers = ConfigChange(path, toml=host.toml)
    if not servers.restore():
        remove_from_servers(servers.config, host, own_entry=servers.record.own_entry)
    changes = [servers]
    if args.host == "claude-code" and b"ctxledger" in (read_if_exists(hook_settings_path(args)) or b""):
        settings = ConfigChange(hook_settings_path(args))
        if not settings.restore():
            remove_hook(settings.config)
        changes.append(settings)
    apply_changes(changes, args, undoing=True)
