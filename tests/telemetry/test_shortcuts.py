"""Our quick ways to a span and to a metric point give what the SDK's own give."""

import random

import pytest

from mcp_otel.core import names
from tests.support.collector import Collector

TOOLS = """
    import random
    from opentelemetry import trace

    random.seed(7)

    @mcp.tool()
    async def work(how: str) -> str:
        span = trace.get_current_span()
        log.info(how)
        span.set_attribute("rows", 3)
        span.set_attribute("url", "https://a.test/?token=hunter2")
        if how == "more":
            tags = ["a"]
            span.set_attribute("tags", tags)
            tags.append("b")
            span.add_event("cached", {"hit": True})
            span.update_name(span.name + "!")
        if how == "many":
            span.set_attributes({f"key{index}": index for index in range(110)})
        with trace.get_tracer("app").start_as_current_span(f"child of {how}"):
            assert span.is_recording()
        return str(random.random())
"""
# These leave the work to the SDK, and change nothing that this server does.
BY_THE_SDK = {
    "OTEL_SPAN_LINK_COUNT_LIMIT": "128",
    "OTEL_METRICS_EXEMPLAR_FILTER": "always_on",
}


def exported(server, **env):
    with Collector() as collector:
        with server(TOOLS, OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint, **env) as host:
            answers = [host.call("work", how=how).text for how in ("plain", "more", "many")]
            for flags in ("00", "01"):
                parent = f"00-{'a' * 32}-{'b' * 16}-{flags}"
                host.call("work", how=flags, meta={"traceparent": parent, "tracestate": "x=1"})
        return collector, answers


def spans_of(collector):
    by_id = {span.span_id: span.name for span in collector.spans}
    return [
        (
            *(span.name, span.kind, span.status, span.scope, span.trace_state, span.events),
            by_id.get(span.parent_id, span.parent_id),
            {key: value for key, value in span.attributes.items() if key != names.CALLER},
            [log.body for log in collector.logs if log.span_id == span.span_id],
            sum(other.trace_id == span.trace_id for other in collector.spans),
        )
        for span in collector.spans
    ]


def points_of(collector):
    timed = (names.IN_FLIGHT.name, names.UPTIME.name)
    counted = (point for point in collector.sent_points if point.name not in timed)
    # A flush repeats the idle totals, and the number of flushes at exit depends on timing.
    return {
        (p.name, p.unit, p.delta, tuple(p.bounds), frozenset(p.attributes.items()), p.value)
        for p in counted
    }


@pytest.mark.smoke
def test_spans_and_points_are_the_same_either_way(server):
    once = {"OTEL_METRIC_EXPORT_INTERVAL": "600000"}
    (quick, answers), (full, _) = exported(server, **once), exported(server, **once, **BY_THE_SDK)

    assert spans_of(quick) == spans_of(full)
    assert quick.span("tools/call work!").attributes["tags"] == ["a"]
    assert not quick.named("child of 00")
    assert b"hunter2" not in quick.raw
    assert points_of(quick) == points_of(full) != set()
    seeded = random.Random(7)
    assert answers == [str(seeded.random()) for _ in range(3)]
