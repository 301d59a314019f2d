"""The standard variables that the SDK would raise on, or misread, if they were mistyped."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from mcp_otel.core.settings import clean
from mcp_otel.runtime.diagnostics import say_once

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
    TEMPORALITY: _one_of("delta", "lowmemory", "cumulative"),
    AGGREGATION: _one_of("explicit_bucket_histogram", "base2_exponential_bucket_histogram"),
}


def problems(environ: Mapping[str, str] = os.environ) -> list[str]:
    """Describe each value that is not valid."""
    return [
        f"{name}={clean(environ[name])!r:.80} is not valid, so it is ignored. Use {form.advice}."
        for name, value, form in _given(environ)
        if value and not re.fullmatch(form.pattern, value)
    ]


def valid(name: str) -> str:
    """Return a variable's value if it is valid, else "". It may have been set since `tidy`."""
    value = clean(os.environ.get(name, ""))
    if mistyped := problems({name: value}):
        say_once(mistyped[0])
        return ""
    return value.lower()


def near_misses(names: Iterable[str]) -> Iterator[str]:
    """Describe each name that is almost a standard one. Other libraries use the prefix too."""
    from difflib import get_close_matches

    from opentelemetry import environment_variables as api
    from opentelemetry.sdk import environment_variables as sdk

    standard = {*vars(api), *vars(sdk)}
    for name in (it for it in names if it not in standard):
        for nearest in get_close_matches(name, standard, n=1, cutoff=0.9):
            yield f"{name} is not known to the OpenTelemetry SDK. The nearest is {nearest}."


def tidy() -> None:
    """Leave each variable clean or unset. The SDK reads them itself, from the environment."""
    for name, value, form in _given(os.environ):
        if re.fullmatch(form.pattern, value):
            os.environ[name] = value
        else:
            del os.environ[name]


def _given(environ: Mapping[str, str]) -> Iterator[tuple[str, str, _Form]]:
    for name in sorted(it for it in environ if it.startswith("OTEL_")):
        for names, form in _FORMS.items():
            if re.fullmatch(names, name):
                yield name, clean(environ[name]).lower(), form
