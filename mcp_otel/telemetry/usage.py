"""The metrics that sampling exchanges and provider calls share."""

from typing import NamedTuple

from opentelemetry.context import Context

from mcp_otel.core import names
from mcp_otel.core.limits import LabelLimiter
from mcp_otel.core.redact.values import clean_name
from mcp_otel.telemetry import metrics

# Each source has its own limit, so model names that clients invent cannot crowd out the models
# that the server pays for.
_models = {"sampling": LabelLimiter(20), "provider": LabelLimiter(50)}


class CallLabels(NamedTuple):
    """The labels of every `mcp_otel.llm.*` metric, in their order."""

    server: str | None
    tool: str | None
    source: str
    provider: str
    model: str


def model_label(source: str, model: object) -> str:
    """Return a model's name as a label, or `_OTHER` once its source has had too many."""
    return _models[source].admit(clean_name(model)) if model else names.UNKNOWN


def count_call(
    labels: CallLabels, outcome: str, duration_s: float | None, context: Context | None
) -> None:
    """Count one finished call. It has no duration if this process did not send it."""
    metrics.count(names.LLM_CALLS, (*labels, outcome))
    if duration_s is not None:
        metrics.observe(names.LLM_DURATION, labels, duration_s, context)
    metrics.settle()
