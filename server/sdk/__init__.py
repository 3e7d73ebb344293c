"""The only code that imports the `mcp` SDK: adapters between its transports and ours."""

import importlib
import os

# The SDK imports this module, which raises if the variable names a propagator that is not installed, such as b3.
# ctxledger uses none of them, but an upstream may inherit the variable, so it is put back.
if _propagators := os.environ.pop("OTEL_PROPAGATORS", None):
    importlib.import_module("opentelemetry.propagate")
    os.environ["OTEL_PROPAGATORS"] = _propagators
