"""Read and check the standard `OTEL_*` variables that take a number or one of a few words."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

from mcp_otel.core.settings import clean
from mcp_otel.process import environment

TEMPORALITY = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"
AGGREGATION = "OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION"
EXEMPLAR_FILTER = "OTEL_METRICS_EXEMPLAR_FILTER"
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
    EXEMPLAR_FILTER: _one_of("trace_based", "always_on", "always_off"),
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
_DEFAULT_TIMEOUT_S = 10.0
_MAX_TIMEOUT_IN_SECONDS = 120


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


def valid(name: str, environ: Mapping[str, str] = os.environ) -> str:
    """Return one of these variables in lower case, or "" if it is unset or not valid."""
    form = _form_of(name)
    value = clean(environ.get(name, "")).lower()
    return value if form and re.fullmatch(form.pattern, value) else ""


def timeout_s(value: str) -> float:
    """Read an export time-out. The standard has milliseconds, but Python's SDK takes seconds."""
    number = float(value or 0) or _DEFAULT_TIMEOUT_S
    return number if number <= _MAX_TIMEOUT_IN_SECONDS else number / 1000


def interval_s(name: str, default_s: float) -> float:
    """Return, in seconds, an interval that a variable gives in milliseconds."""
    return max(int(valid(name) or default_s * 1000), 1) / 1000


def metric_interval_s() -> float:
    """Return the time between two collections of metrics."""
    return interval_s("OTEL_METRIC_EXPORT_INTERVAL", 10)


def temporality(environ: Mapping[str, str] = os.environ) -> str:
    """Return `cumulative`, `delta` or `lowmemory`."""
    return valid(TEMPORALITY, environ) or "cumulative"


def are_metrics_default() -> bool:
    """Whether metrics have explicit buckets and the exemplars of sampled spans."""
    defaults = {AGGREGATION: "explicit_bucket_histogram", EXEMPLAR_FILTER: "trace_based"}
    return all(valid(name) in ("", value) for name, value in defaults.items())


def near_misses(names: Iterable[str]) -> Iterator[str]:
    """Describe each name that is almost a standard one. Other libraries use the prefix too."""
    from difflib import get_close_matches

    from opentelemetry import environment_variables as api
    from opentelemetry.sdk import environment_variables as sdk

    standard = {*vars(api), *vars(sdk)}
    for name in (name for name in names if name not in standard):
        for nearest in get_close_matches(name, standard, n=1, cutoff=0.9):
            yield f"{name} is not known to the OpenTelemetry SDK. The nearest is {nearest}."


def valid_limits_only() -> AbstractContextManager[None]:
    """Show the SDK each attribute, event and link limit as clean or unset.

    Constructor arguments do not serve here: the SDK reads the limits as it is imported, and raises
    on a mistyped one.
    """
    view: dict[str, str | None] = {}
    for name, value, form in _given(os.environ):
        is_valid = re.fullmatch(form.pattern, value)
        if name.endswith("_LIMIT") and (not is_valid or value != os.environ[name]):
            view[name] = value if is_valid else None
    return environment.seen_as(view)


def _form_of(name: str) -> _Form | None:
    return next((form for names, form in _FORMS.items() if re.fullmatch(names, name)), None)


def _given(environ: Mapping[str, str]) -> Iterator[tuple[str, str, _Form]]:
    for name in sorted(name for name in list(environ) if name.startswith("OTEL_")):
        if (form := _form_of(name)) and name in environ:
            yield name, clean(environ[name]).lower(), form
