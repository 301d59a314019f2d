"""Whether each server still needs the protocol's deprecated features."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from mcp_otel.core import names
from mcp_otel.history.report import cells
from mcp_otel.history.report.cells import Cell, Row
from mcp_otel.history.report.points import MetricPoint
from mcp_otel.history.report.scan import Scan
from mcp_otel.history.report.section import Section
from mcp_otel.history.report.sections.usage import RequestTotals
from mcp_otel.history.time_range import DAY_S

USED, NOT_USED, TOO_LITTLE_DATA = "used", "not_used", "too_little_data"
_LOG_OPT_INS = "log_opt_ins"
_FEATURES = {_LOG_OPT_INS: "Log opt-ins", **names.FEATURES}


@dataclass(slots=True)
class FeatureVerdict:
    """One server's use of one feature. Only whole days in UTC count as days with requests."""

    server: str
    feature: str
    verdict: str
    uses: int
    clients: list[str]
    days_with_requests: int


class Migration(Section[FeatureVerdict]):
    key, title = "migration", "Deprecated features"

    def __init__(self, scan: Scan, totals: RequestTotals) -> None:
        self._tool, self._time_range, self._totals = scan.tool, scan.history.time_range, totals
        self._uses_by_client: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        scan.on_metric(names.DEPRECATED_USES, self._add)
        scan.on_metric(names.BRIDGE_OPT_INS, self._add)

    def find(self) -> list[FeatureVerdict]:
        servers = {*self._totals.days, *(server for server, _ in self._uses_by_client)}
        if self._tool:
            servers &= {usage.server for usage in self._totals.usages}
        return [self._verdict(server, name) for server in sorted(servers) for name in _FEATURES]

    def rows(self) -> Iterable[Row]:
        """Yield a row for each feature that a server uses, and one row for its other features."""
        for _, of_server in groupby(self.findings, lambda found: found.server):
            verdicts = list(of_server)
            yield from (_row([found]) for found in verdicts if found.verdict == USED)
            unused = [found for found in verdicts if found.verdict != USED]
            # That nothing is known of a server is not worth a row.
            if unused and any(found.verdict != TOO_LITTLE_DATA for found in verdicts):
                yield _row(unused)

    def note(self) -> str:
        if all(found.verdict != TOO_LITTLE_DATA for found in self.findings):
            return ""
        return f"'Not used' takes requests on {names.ENOUGH_DAYS} whole days, so try --since 30d."

    def _add(self, point: MetricPoint) -> None:
        feature = point.labels.get(names.FEATURE, _LOG_OPT_INS)
        client = point.labels.get(names.CLIENT) or names.UNKNOWN
        self._uses_by_client[point.server, feature][client] += point.count

    def _verdict(self, server: str, feature: str) -> FeatureVerdict:
        until_s = self._time_range.shown_until_s
        days = sum((day + 1) * DAY_S <= until_s for day in self._totals.days.get(server, ()))
        uses = self._uses_by_client[server, feature]
        if uses.total():
            verdict = USED
        else:
            verdict = NOT_USED if days >= names.ENOUGH_DAYS else TOO_LITTLE_DATA
        clients = [client for client, _ in uses.most_common()]
        return FeatureVerdict(server, feature, verdict, uses.total(), clients, days)


def _row(same_verdict: list[FeatureVerdict]) -> Row:
    first = same_verdict[0]
    days = f"{first.days_with_requests} of {names.ENOUGH_DAYS} days"
    verdict_cells = {
        USED: Cell("Used", tone=names.CRASHED),
        NOT_USED: Cell("Not used", tone=names.OK),
        TOO_LITTLE_DATA: Cell(f"Too little data ({days})", tone=names.FAILED),
    }
    return {
        "Server": cells.name(first.server),
        "Verdict": verdict_cells[first.verdict],
        "Uses": cells.count(first.uses),
        "By": cells.name(", ".join(first.clients)),
        "Feature": cells.prose(", ".join(_FEATURES[found.feature] for found in same_verdict)),
    }
