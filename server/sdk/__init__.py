"""The only code that imports the `mcp` SDK: adapters between its transports and ours."""

import importlib
import os

from ctxledger.server.importing import importing


def _import_sdk() -> None:
    """Have each of its hundreds of types build its validator on first use, which saves a third of the start."""
    from pydantic import BaseModel, TypeAdapter

    # Adapters have no public default. If pydantic drops this attribute, they are only built sooner.
    usual_rule = getattr(TypeAdapter, "_defer_build", False)
    TypeAdapter._defer_build = True  # type: ignore[method-assign, assignment]
    BaseModel.model_config["defer_build"] = True  # models inherit it as they are defined
    importlib.import_module("mcp")
    del BaseModel.model_config["defer_build"]
    TypeAdapter._defer_build = usual_rule  # type: ignore[method-assign, assignment]


# The SDK imports this module, which raises if the variable names a propagator that is not installed, such as b3.
# ctxledger uses none of them, but an upstream may inherit the variable, so it is put back.
if _propagators := os.environ.pop("OTEL_PROPAGATORS", None):
    importlib.import_module("opentelemetry.propagate")
    os.environ["OTEL_PROPAGATORS"] = _propagators

with importing():
    _import_sdk()
