"""However the process ends, the tail arrives and the exit status is the application's."""

import signal

import pytest

from mcp_otel.core import names
from tests.support.host import NO_LONG_WAIT_S

TOOLS = """
    @mcp.tool()
    async def work(ctx: Context) -> str:
        await ctx.info("working")
        return "done"
"""
NO_TIMERS = dict.fromkeys(
    ["OTEL_BSP_SCHEDULE_DELAY", "OTEL_BLRP_SCHEDULE_DELAY", "OTEL_METRIC_EXPORT_INTERVAL"], "600000"
)
HANDLER = """
    def on_term(*_):
        print("own handler", file=sys.stderr)
        os._exit(7)

    signal.signal(signal.SIGTERM, on_term)
"""
CHAINING_HANDLER = """
    def on_term(number, frame):
        if callable(earlier):
            earlier(number, frame)
        os._exit(7)

    earlier = signal.signal(signal.SIGTERM, on_term)
"""
FORKING = """
    import multiprocessing
    from opentelemetry import trace

    def worker():
        with trace.get_tracer("app").start_as_current_span("in the child"):
            log.warning("child")

    @mcp.tool()
    async def fork() -> str:
        log.info("parent")
        child = multiprocessing.get_context("fork").Process(target=worker)
        child.start()
        await asyncio.to_thread(child.join)
        return str(child.exitcode)
"""


def delivered(collector):
    return (
        len(collector.named("tools/call work")),
        len([record for record in collector.logs if record.body == "working"]),
        collector.total(names.OPERATION_DURATION.name, {names.TOOL: "work"}),
    )


@pytest.mark.parametrize(
    "sent, status, script",
    [
        (None, 0, {}),
        (None, 1, {"end": "mcp.run(); raise RuntimeError"}),
        (None, 3, {"end": "mcp.run(); os._exit(3)"}),
        (signal.SIGTERM, -signal.SIGTERM, {}),
        (signal.SIGHUP, -signal.SIGHUP, {}),
        (signal.SIGTERM, 7, {"before": HANDLER}),
        (signal.SIGTERM, 7, {"end": HANDLER + "    mcp.run()"}),
        (signal.SIGTERM, 7, {"end": CHAINING_HANDLER + "    mcp.run()"}),
    ],
    ids=["eof", "exception", "_exit", "sigterm", "sighup", "before", "after", "chaining"],
)
def test_a_hundred_of_a_hundred_arrive(server, collector, sent, status, script):
    with server(TOOLS, **script, **NO_TIMERS) as host:
        for _ in range(100):
            host.call("work")
        assert host.stop(sent) == status

    assert host.exit_s < NO_LONG_WAIT_S
    assert delivered(collector) == (100, 100, 100)
    assert len(host.logged("working")) == 100
    assert ("own handler" in host.stderr) == ("own handler" in str(script))


def test_sigint_flushes_although_the_sdk_waits_for_its_input_to_close(server, collector):
    with server(TOOLS, **NO_TIMERS) as host:
        for _ in range(100):
            host.call("work")
        host.popen.send_signal(signal.SIGINT)
        collector.wait_for(lambda: delivered(collector) == (100, 100, 100))
        assert host.stop() == -signal.SIGINT


def test_what_an_earlier_exit_hook_logs_still_arrives(server, collector):
    with server(TOOLS, before="import atexit; atexit.register(log.info, 'goodbye')") as host:
        pass

    assert host.logged("goodbye")
    assert [record.body for record in collector.logs] == ["goodbye"]


def test_a_forked_worker_exports_its_own_and_none_of_its_parents(server, collector):
    with server(TOOLS + FORKING, **NO_TIMERS) as host:
        host.call("work")
        reply = host.call("fork", level="info")

    assert (reply.text, reply.said) == ("0", ["parent"])
    assert sorted(record["event"] for record in host.records) == ["child", "parent", "working"]
    assert sorted(log.body for log in collector.logs) == ["child", "parent", "working"]
    assert delivered(collector) == (1, 1, 1)
    assert collector.totals_by(names.LOG_RECORDS.name, names.LEVEL) == {"info": 2, "warning": 1}
    child, parent = collector.span("in the child"), collector.span("tools/call fork")
    assert child.parent_id == parent.span_id
    assert child.resource["service.instance.id"] != parent.resource["service.instance.id"]


def test_the_process_does_not_end_in_the_middle_of_one_of_our_imports(server):
    before = """
        import atexit, threading, time

        class Slow:
            def find_spec(self, name, *_):
                if name == "urllib3":
                    print("importing", file=sys.stderr)
                    time.sleep(1)

        sys.meta_path.insert(0, Slow())
        atexit.register(lambda: print([each.name for each in threading.enumerate()]))
    """
    nothing_to_send = {"OTEL_METRICS_EXPORTER": "none", "OTEL_TRACES_EXPORTER": "none"}
    with server(TOOLS, before=before, **nothing_to_send) as host:
        host.wait_for_stderr("importing")

    assert "'MainThread'" in host.lines[-1]
    assert "'mcp-otel'" not in host.lines[-1]
