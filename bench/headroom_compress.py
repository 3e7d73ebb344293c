"""Run in headroom's environment: a JSON list of histories on stdin, and the same compressed on stdout."""

import json
import sys

from headroom import compress

print(json.dumps([compress(messages, protect_recent=0).messages for messages in json.load(sys.stdin)]))
