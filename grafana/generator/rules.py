"""The form of an alert rule, and the two ways in which one incident stays one alert.

The stack has no Alertmanager to group or inhibit alerts, so the rules read `ALERTS` themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from mcp_otel.core.names import SERVER, TOOL

from .layout import path
from .promql import ENVIRONMENT, label

PER_SERVER = (ENVIRONMENT, SERVER)
_GRAFANA = '{{ or $externalLabels.grafana_url "http://127.0.0.1:3000" }}'
_VARIABLES = {ENVIRONMENT: "environment", SERVER: "server", TOOL: "tool"}


@dataclass(frozen=True)
class Alert:
    """An alert. One that is critical is meant to page."""

    name: str
    condition: str
    description: str
    hold: str
    severity: str = "critical"
    scope: Sequence[str] = PER_SERVER
    """The labels that say whose incident it is."""
    culprit: Sequence[str] = ()
    """The condition's other labels. Of several results in one scope, only the worst alerts."""
    causes: Sequence["Alert"] = ()
    """It is silent while one of these fires, so its hold must outlast the time that they take."""
    page: str = "overview"
    page_hours: int = 1

    def rule(self) -> dict[str, object]:
        """Return the entry of a rules file."""
        expression = self._worst() if self.culprit else self.condition
        for cause in self.causes:
            shared = [attribute for attribute in self.scope if attribute in cause.scope]
            firing = f'ALERTS{{alertname="{cause.name}", alertstate="firing"}}'
            expression = f"({expression}) unless on ({_labels(shared)}) {firing}"
        return {
            "alert": self.name,
            "expr": expression,
            "for": self.hold,
            "keep_firing_for": "5m",  # A lull must not end an alert, only for it to page again.
            "labels": {"severity": self.severity},
            "annotations": {"description": self.description, "dashboard_url": self._link()},
        }

    def _worst(self) -> str:
        """An alert keeps its culprit, and holds back the next for an hour, but not for ever."""
        scope, whole = _labels(self.scope), _labels((*self.scope, *self.culprit))
        active, condition = f'ALERTS{{alertname="{self.name}"}}', f"({self.condition})"
        recent = f"({active} unless on ({whole}) {active} offset 1h)"
        worst = f"topk by ({scope}) (1, {condition} unless on ({whole}) {active})"
        return f"{condition} and on ({whole}) {active} or {worst} unless on ({scope}) {recent}"

    def _link(self) -> str:
        """The start is a fixed time, so that the link still shows the incident the next day."""
        start_ms = f"vector(1000 * (time() - {3600 * self.page_hours}))"
        start = f'{{{{ query "{start_ms}" | first | value | printf "%.0f" }}}}'
        selection = "".join(
            f"{{{{ with $labels.{label(attribute)} }}}}"
            f"&var-{_VARIABLES[attribute]}={{{{ urlquery . }}}}{{{{ end }}}}"
            for attribute in (*self.scope, *self.culprit)
            if attribute in _VARIABLES
        )
        return f"{_GRAFANA}{path(self.page)}?from={start}&to=now{selection}"


def value_of(attribute: str) -> str:
    """Return the template for a label of the alert."""
    return f"{{{{ $labels.{label(attribute)} }}}}"


def _labels(attributes: Sequence[str]) -> str:
    return ", ".join(map(label, attributes))
