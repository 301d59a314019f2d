"""The standard variables that the SDK would raise on, or misread, if they were mistyped."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

from mcp_otel.core.settings import clean
from mcp_otel.process import environment
from mcp_otel.process.diagnostics import warn_once

TEMPORALITY = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"
AGGREGATION = "OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION"
_OTLP = "OTEL_EXPORTER_OTLP_(TRACES_|LOGS_|METRICS_)?"


class _Form(NamedTuple):
    pattern: str
    advice: str


def _one_of(*choices: str) -> _Form:
    return _Form("|".join(choices), f"one of {', '.join(choices)}")


_FORMS = {
    # To the SDK, an empty limit means no limit.
    "OTEL_([A-Z_]+_)?(ATTRIBUTE|EVENT|LINK)_(COUNT|VALUE_LENGTH)_LIMIT": _Form(
        "[0-9]{0,18}", "a whole number"
    ),
    "OTEL_(BSP|BLRP)_SCHEDULE_DELAY|OTEL_METRIC_EXPORT_INTERVAL": _Form(
        "[0-9]{1,9}", "a whole number of milliseconds"
    ),
    f"{_OTLP}TIMEOUT": _Form(r"[0-9]{1,9}(\.[0-9]+)?", "a number without a unit"),
    f"{_OTLP}COMPRESSION": _one_of("gzip", "deflate", "none"),
    "OTEL_METRICS_EXEMPLAR_FILTER": _one_of("trace_based", "always_on", "always_off"),
    "OTEL_EXPORTER_PROMETHEUS_PORT": _Form("[0-9]{1,5}", "a port number"),
    TEMPORALITY: _one_of("delta", "lowmemory", "cumulative"),
    AGGREGATION: _one_of("explicit_bucket_histogram", "base2_exponential_bucket_histogram"),
}
_UNHONOURED = {
    "OTEL_(EXPERIMENTAL_)?CONFIG_FILE": "which reads the other OTEL_* variables instead",
    "OTEL_(BSP|BLRP)_MAX_(QUEUE|EXPORT_BATCH)_SIZE": "whose queues size themselves",
    "OTEL_((BSP|BLRP)_EXPORT|METRIC_EXPORT)_TIMEOUT": "which goes by OTEL_EXPORTER_OTLP_TIMEOUT",
    "OTEL_EXPORTER_(ZIPKIN|JAEGER)_.*": "which exports OTLP",
    "OTEL_LOG_LEVEL": "whose level is MCP_OTEL_LOG_LEVEL",
}
MAX_SECONDS = 120


def problems(environ: Mapping[str, str] = os.environ) -> list[str]:
    """Describe each value that is not valid."""
    return [
        f"{name}={clean(environ[name])!r:.80} is not valid, so it is ignored. Use {form.advice}."
        for name, value, form in _given(environ)
        if value and not re.fullmatch(form.pattern, value)
    ]


def unhonoured(environ: Mapping[str, str] = os.environ) -> list[str]:
    """Describe each standard variable that is set and has no effect on our export."""
    return [
        f"{name} has no effect on mcp-otel, {why}. A provider that the application sets is used."
        for name in sorted(environ)
        for names, why in _UNHONOURED.items()
        if name.startswith("OTEL_") and clean(environ[name]) and re.fullmatch(names, name)
    ]


def timeout_s(value: str) -> float:
    """Read an export timeout. The standard has milliseconds, but Python's SDK took seconds."""
    number = float(value)
    return number if number <= MAX_SECONDS else number / 1000


def milliseconds(name: str, default_s: float) -> float:
    """Return an interval from the environment, in seconds."""
    with tidied():
        return max(int(os.environ.get(name) or default_s * 1000), 1) / 1000


def are_metrics_default() -> bool:
    """Whether metrics are deltas, with explicit buckets and the exemplars of sampled spans."""
    defaults = {
        TEMPORALITY: "delta",
        AGGREGATION: "explicit_bucket_histogram",
        "OTEL_METRICS_EXEMPLAR_FILTER": "trace_based",
    }
    with tidied():
        return all(os.environ.get(name, value) == value for name, value in defaults.items())


def near_misses(names: Iterable[str]) -> Iterator[str]:
    """Describe each name that is almost a standard one. Other libraries use the prefix too."""
    from difflib import get_close_matches

    from opentelemetry import environment_variables as api
    from opentelemetry.sdk import environment_variables as sdk

    standard = {*vars(api), *vars(sdk)}
    for name in (name for name in names if name not in standard):
        for nearest in get_close_matches(name, standard, n=1, cutoff=0.9):
            yield f"{name} is not known to the OpenTelemetry SDK. The nearest is {nearest}."


def tidied() -> AbstractContextManager[None]:
    """Show each variable as clean or unset, to SDK code that reads the environment itself."""
    for problem in problems():
        warn_once(problem)
    view: dict[str, str | None] = {}
    for name, value, form in _given(os.environ):
        is_valid = re.fullmatch(form.pattern, value)
        if is_valid and name.endswith("_TIMEOUT") and float(value) > MAX_SECONDS:
            value = str(timeout_s(value))
        if not is_valid or value != os.environ[name]:
            view[name] = value if is_valid else None
    return environment.seen_as(view)


def _given(environ: Mapping[str, str]) -> Iterator[tuple[str, str, _Form]]:
    for name in sorted(name for name in list(environ) if name.startswith("OTEL_")):
        for names, form in _FORMS.items():
            if re.fullmatch(names, name) and name in environ:
                yield name, clean(environ[name]).lower(), form
