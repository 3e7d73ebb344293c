"""What a config was like before install, where the installed config does not show it."""

from typing import Any

import msgspec

from ctxledger.server.setup.editor import ConfigEditor
from ctxledger.server.setup.entries import server_entries
from ctxledger.server.setup.hosts import HostApp
from ctxledger.tools.text.jsonvalues import dig, object_at


class Footprint(msgspec.Struct):
    empty_args: dict[str, Any] = {}  # by `ServerEntry.label`: an `args` that was there with nothing in it
    added: set[tuple[str, ...]] = set()  # the containers that install added

    def note(self, config: dict[str, Any], edited: dict[str, Any], host: HostApp) -> None:
        """Learn from a config and what install made of it."""
        events = [("hooks", event) for event in object_at(edited, "hooks")]
        for keys in ((host.key,), ("hooks",), *events):
            if dig(config, *keys) is None and dig(edited, *keys) is not None:
                self.added.add(keys)
        for server in server_entries(config, host):
            if server.wrapped_by_install:
                continue
            if "args" in server.fields and not server.fields["args"]:
                self.empty_args[server.label] = server.fields["args"]
            else:
                self.empty_args.pop(server.label, None)

    def remove_emptied(self, config: ConfigEditor) -> None:
        """Delete the containers that install added, if nothing else has moved into them."""
        for keys in sorted(self.added, key=len, reverse=True):
            if dig(config.value, *keys) in ({}, []):
                config.delete(keys)
