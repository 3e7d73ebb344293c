"""The only code that imports the `mcp` SDK: adapters between its transports and ours."""

import importlib
import os

from ctxledger.server.importing import importing

# The SDK imports this module, which raises if the variable names a propagator that is not installed, such as b3.
# ctxledger uses none of them, but an upstream may inherit the variable, so it is put back.
if _propagators := os.environ.pop("OTEL_PROPAGATORS", None):
    importlib.import_module("opentelemetry.propagate")
    os.environ["OTEL_PROPAGATORS"] = _propagators

# The SDK defines hundreds of models, of which a process uses few. With this setting, which they inherit, each builds
# its validator on first use. That saves a fifth of the start.
with importing():
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    importlib.import_module("mcp")
    del BaseModel.model_config["defer_build"]
