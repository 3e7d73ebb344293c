"""`serve` in front of recording upstreams, which say what a test tells them to and remember what they are sent."""

import json

from support.commands import RECORDING, upstream


def recording_policy(*servers):
    upstreams = {name: upstream(RECORDING, name) for name in servers}
    return {"upstreams": upstreams, "catalog": {"expose": "all"}, "memory": {"model": "none"}}


def heard_by(host, server, method):
    """The params of each message of this method that the upstream has been sent."""
    return json.loads(host.text(f"{server}__heard", method=method))


def make_say(host, server, method, *all_params):
    """Has the upstream send a notification for each of `all_params`, in order."""
    host.text(f"{server}__say", messages=[{"method": method, "params": params} for params in all_params])
