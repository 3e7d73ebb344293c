"""Whether `serve` sends OpenTelemetry, as the standard `OTEL_` variables say."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ctxledger.policies.errors import warn

if TYPE_CHECKING:
    from ctxledger.server.sdk.instruments import Instruments

_PROTOCOL = "http/protobuf"

instruments: "Instruments | None" = None  # set by `exporting`


@contextmanager
def exporting() -> Iterator[None]:
    """A setting that cannot be followed is only a warning, since a host may have set it for itself."""
    global instruments
    traces, metrics = _is_wanted("TRACES"), _is_wanted("METRICS")
    exporters = None
    try:
        if traces or metrics:
            from ctxledger.server.sdk.otlp import Exporters  # it would slow every start

            exporters = Exporters(traces=traces, metrics=metrics)
    except ImportError:
        warn("no telemetry is sent. Install ctxledger with its `otel` extra.")
    except (ValueError, RuntimeError) as error:
        warn(f"no telemetry is sent, because an OTEL_ variable is wrong: {error}")
    if not exporters:
        yield
        return

    from ctxledger.server.sdk.instruments import Instruments

    instruments = Instruments(exporters.tracer, exporters.meter)
    with closing(exporters), closing(instruments):
        yield


def _is_wanted(signal: str) -> bool:
    if _setting("SDK_DISABLED") == "true":
        return False
    has_endpoint = _setting(f"EXPORTER_OTLP_{signal}_ENDPOINT") or _setting("EXPORTER_OTLP_ENDPOINT")
    exporter = _setting(f"{signal}_EXPORTER") or ("otlp" if has_endpoint else "none")
    if exporter == "none":
        return False
    protocol = _setting(f"EXPORTER_OTLP_{signal}_PROTOCOL") or _setting("EXPORTER_OTLP_PROTOCOL") or _PROTOCOL
    if "otlp" not in map(str.strip, exporter.split(",")) or protocol != _PROTOCOL:
        warn(f"no {signal.lower()} are sent: the only exporter is otlp, and its only protocol is {_PROTOCOL}.")
        return False
    return True


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()
