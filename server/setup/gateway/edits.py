"""The edits that move a host's servers into the gateway's file, and those that bring them back."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup.change import Companion, ConfigChange
from ctxledger.server.setup.editor import ensure_container
from ctxledger.server.setup.entries import ServerEntry, reader_in, server_entries
from ctxledger.server.setup.gateway.dialects import DIALECTS
from ctxledger.server.setup.gateway.file import GatewayFile, gateway_path, read_gateway
from ctxledger.server.setup.gateway.restrictions import Restriction, restricting_file, restrictions_of
from ctxledger.server.setup.gateway.upstreams import why_not_movable, with_gateway, without_gateway
from ctxledger.server.setup.server_edits import unwrap
from ctxledger.tools.text.jsonvalues import Json, dig


class GatewayEdit:
    """Edits `change.config`, and gives the change the gateway's file as its companion."""

    def __init__(self, change: ConfigChange, host: str) -> None:
        self._change = change
        self._config = change.config
        self._key = change.host.key
        self._reader = reader_in(self._config.value, change.host)
        self._path = gateway_path(host, change.path)
        # A config that was copied or renamed still names the other's file. That one is read and never changed.
        self._named_path = self._reader.gateway if self._reader else None
        self._old = _read_own(self._path, host) if self._path.exists() else GatewayFile(host)
        if self._named_path:
            named = _read_own(self._named_path, host)
            self._old = replace(named, servers=self._old.servers | named.servers)
        self.gateway = replace(self._old, servers=dict(self._old.servers))

    def move(self, *, unchosen: Collection[str], skipped: Collection[str], upstreams: Collection[str]) -> None:
        """Move each server that can be. One that was moved before comes back if it is `skipped` or no longer can be.

        `upstreams` are the names in the user's policy.
        """
        assert self._reader
        restrictions = restrictions_of(self.gateway.host, self._change.path, self._config.value)
        self._check_reader(self._reader, is_restricted=bool(restricting_file(self._reader.name, restrictions)))

        why_not = partial(self._why_not, skipped=skipped, upstreams=upstreams, restrictions=restrictions)
        self._forget_doubled()
        for server in reversed(self.gateway.entries()):
            if why_not(server):
                self._bring_back(server.name)
        for server in server_entries(self._config.value, self._change.host):
            if server.keys == self._reader.keys:
                continue
            reason = why_not(self._without_our_wrap(server))
            if not reason and server.name in unchosen:
                reason = "it was not chosen"
            if reason:
                self._change.remarks.append(f"Kept {server.name} out of the gateway: {reason}.")
            else:
                self._take(server)
        self._finish()

    def undo(self) -> None:
        self._forget_doubled()
        for name in reversed(list(self.gateway.servers)):
            self._bring_back(name)
        self._finish()
        if not self._original_has_every_server():
            self._change.record.original = None

    def _original_has_every_server(self) -> bool:
        """A backup that was made while servers were away lacks them, so going back to it would lose them."""
        original = self._change.original_value()
        for server in server_entries(self._config.value, self._change.host):
            earlier = dig(original, *map(str, server.keys))
            if earlier is None and not server.runs("serve"):
                return False
            if server.name in self._old.servers and not server.project and earlier != server.fields:
                return False
        return True

    def _why_not(
        self, server: ServerEntry, skipped: Collection[str], upstreams: Collection[str], restrictions: list[Restriction]
    ) -> str | None:
        if reason := why_not_movable(server, DIALECTS[self.gateway.host]):
            return reason
        if server.name in skipped:
            return "it was not chosen"
        if server.name in upstreams:
            return "your policy has an upstream of that name"
        file = restricting_file(server.name, restrictions)
        return f"a setting in {file} may be about it, and would not reach it there" if file else None

    def _check_reader(self, reader: ServerEntry, *, is_restricted: bool) -> None:
        dialect = DIALECTS[self.gateway.host]
        if reader.is_off or "cwd" in reader.fields or dialect.allow_list in reader.fields:
            raise LedgerError(
                f"The entry {reader.name} is off, or has a cwd or a list of allowed tools, so servers behind it "
                "would not work as they do. Nothing was changed."
            )
        if is_restricted:
            self._change.remarks.append(f"The host's rules for {reader.name} also apply to every server behind it.")

    def _without_our_wrap(self, server: ServerEntry) -> ServerEntry:
        """A wrap with other options than our entry's is the user's choice, and stays."""
        assert self._reader
        return _unwrapped(server) if server.options == self._reader.options else server

    def _forget_doubled(self) -> None:
        """A command that was killed leaves a server in both places. Two different ones are for the user to settle."""
        table = self._config.value.get(self._key) or {}
        for moved in self.gateway.entries():
            if moved.name not in table:
                continue
            fields = table[moved.name]
            if not isinstance(fields, dict) or _settings(ServerEntry(moved.keys, fields)) != _settings(moved):
                raise LedgerError(
                    f"{self._change.path} has a server {moved.name}, and another of that name is behind the gateway. "
                    f"Rename the config's, so that neither is lost. Then install --gateway --skip {moved.name} brings "
                    "the other back, for you to edit or delete. Nothing was changed."
                )
            del self.gateway.servers[moved.name]

    def _take(self, server: ServerEntry) -> None:
        unwrap(self._config, [server], self._change.footprint.empty_args)
        self.gateway.servers[server.name] = self._config.excerpt(server.keys)
        self._config.delete(server.keys)

    def _bring_back(self, name: str) -> None:
        """In the reverse order of their moving, each finds the neighbour that it had."""
        ensure_container(self._config, (self._key,), dict)
        keys, excerpt = (self._key, name), self.gateway.servers.pop(name)
        self._config.put_back(keys, excerpt)
        if dig(self._config.value, *keys) != excerpt.fields:  # they are what ran, so an edit to them counts
            self._config.delete(keys)
            self._config.put_back(keys, replace(excerpt, text=None))

    def _finish(self) -> None:
        if self._reader:
            self._update_reader(self._reader)
        if self._named_path not in (None, self._path):
            self._change.remarks.append(f"{self._named_path} stays. Delete it if no other config names it.")
        # Until the config is written, either version of it must find all of its servers.
        both = replace(self.gateway, servers=self._old.servers | self.gateway.servers)
        final = self.gateway.encode() if self.gateway.servers else None
        self._change.companion = Companion(self._path, both.encode() if both.servers else None, final)

    def _update_reader(self, reader: ServerEntry) -> None:
        plain = without_gateway(reader, self._old, self._path)
        current = self._config.excerpt(reader.keys)
        original = self._old.reader if reader.gateway else current
        if original is None or original.fields != plain:
            original = replace(current, fields=plain, text=None)
        self.gateway.reader = original
        wanted = replace(current, fields=original.fields, text=original.text)
        if self.gateway.servers:
            wanted = replace(wanted, fields=with_gateway(plain, self.gateway, self._path), text=None)
        if wanted.fields != reader.fields:
            self._config.delete(reader.keys)
            self._config.put_back(reader.keys, wanted)


def _read_own(path: Path, host: str) -> GatewayFile:
    gateway = read_gateway(path)
    if gateway.host != host:
        raise LedgerError(f"{path} holds the servers of {gateway.host}. Remove the entry that names it.")
    return gateway


def _unwrapped(server: ServerEntry) -> ServerEntry:
    inner = server.server_words
    if server.wrapped_by_install and inner:
        return server._replace(fields=server.fields | {"command": inner[0], "args": inner[1:]})
    return server


def _settings(server: ServerEntry) -> Json:
    """The same whether or not install has wrapped it."""
    bare = _unwrapped(server)
    return bare.fields | {"args": bare.words[1:]}
