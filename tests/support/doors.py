"""The scripted upstream behind either door, `wrap` or `serve`, so that one test can run through both."""

from contextlib import ExitStack, closing, contextmanager

import pytest

from support.commands import SCRIPTED, scratch_environment, upstream, write_policy
from support.host import Host

DOORS = ("wrap", "serve")
_UPSTREAM = [*SCRIPTED, "--prompts", "--resources"]
# For a test with `open_door` of code that the doors share. `serve` takes three times as long to start.
wrap_only = pytest.mark.parametrize("open_door", ["wrap"], indirect=True)


class Door(Host):
    """In both doors the upstream is called `server`, and its tools keep their own names.

    Doors in one `folder` share their spills. `spill` is the policy's section of that name.
    """

    def __init__(self, kind, folder, *, server="scripted", spill=None, command=_UPSTREAM, **options):
        self.kind = kind
        self.folder = folder
        self._command = command
        self._server = server
        self._policy_file = folder / f"{server}.yaml"
        self.set_spill_policy(spill or {})
        door = ["serve"] if kind == "serve" else ["wrap", "--name", server, "--", *command]
        environment = scratch_environment(folder) | {"CTXLEDGER_POLICY": str(self._policy_file)}
        super().__init__(*door, env=environment, **options)

    def set_upstream(self, command):
        """Only `serve` follows this, since `wrap` has its upstream on its command line."""
        self._command = command
        self.set_spill_policy(self._spill)

    def set_spill_policy(self, spill):
        self._spill = spill
        policy = {
            "spill": spill,
            "upstreams": {self._server: upstream(self._command, prefix="")},
            "catalog": {"expose": "all"},
            "memory": {"model": "none"},
        }
        write_policy(self._policy_file, policy)


@contextmanager
def both_doors(tmp_path_factory, **options):
    """Gives each door by its name, in a home of its own."""
    with ExitStack() as stack:
        doors = {}
        for kind in DOORS:
            doors[kind] = stack.enter_context(closing(Door(kind, tmp_path_factory.mktemp(kind), **options)))
        yield doors
