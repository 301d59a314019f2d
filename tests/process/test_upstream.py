"""When another package moves something that we rely on, it costs that feature and no more."""

import json
import subprocess
import sys
import textwrap

import pytest

from mcp_otel.core import names
from tests.support.host import ANSWER
from tests.support.process import environment

TOOLS = """
    from mcp import types

    @mcp.tool()
    async def work(ctx: Context) -> str:
        await ctx.info("working")
        return "done"

    @mcp.tool()
    async def sample(ctx: Context) -> str:
        text = types.TextContent(type="text", text="2+2?")
        message = types.SamplingMessage(role="user", content=text)
        return (await ctx.session.create_message([message], max_tokens=9)).content.text
"""
HIDING = """
    class Hiding:
        def find_spec(self, name, *_):
            if name == {!r}:
                raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)

    sys.modules.pop({!r}, None)
    sys.meta_path.insert(0, Hiding())
"""


def hiding(module):
    return HIDING.format(module, module)


def run(code, **env):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, env=environment(**env), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    "module",
    [
        "urllib3",
        "opentelemetry.sdk.metrics._internal.point",
        "opentelemetry.sdk.trace",
        "opentelemetry.sdk.resources",
        "opentelemetry.metrics._internal",
    ],
)
def test_a_missing_opentelemetry_module_never_costs_the_server(server, module):
    with server(TOOLS, before=hiding(module)) as host:
        assert host.call("work").text == "done"

    assert 1 <= host.stderr.count("mcp-otel: ") <= 8
    assert "Traceback" not in host.stderr


def test_a_renamed_private_name_costs_only_its_own_feature(server, collector):
    renaming = """
        import inspect
        from mcp.server import stdio

        exec(inspect.getsource(stdio).replace("_claims", "_held"), vars(stdio))
        del stdio._claims
    """
    options = {"keywords": 'sampling="deny"', "sampling": {"result": ANSWER}}
    with server(TOOLS, before=renaming, **options) as host:
        assert "four" not in str(host.call("sample").message)

    assert not host.asked
    assert collector.named("tools/call sample")
    assert host.stderr.count("is not supported (it has no _claims)") == 1


def test_a_sampling_policy_that_cannot_be_enforced_is_an_error(server):
    before = hiding("mcp.server._otel")
    with server(TOOLS, before=before, keywords='sampling="deny"') as host:
        assert host.call("work").text == "done"

    (error,) = [record for record in host.records if record["level"] == "error"]
    assert "NOT enforced" in error["event"]


def test_switched_off_it_imports_no_opentelemetry():
    done = run(
        """
        import sys, mcp_otel

        mcp_otel.setup()
        mcp_otel.instrument(object())
        mcp_otel.bind(tenant="acme")
        mcp_otel.get_logger().info("still on stderr")
        with mcp_otel.llm_call("openai", "gpt-4o") as call:
            call.record(input_tokens=1)
        assert mcp_otel.flush()
        print([name for name in sys.modules if name.startswith("opentelemetry")])
        """,
        MCP_OTEL_ENABLED="false",
    )
    assert done.stdout == "[]\n"
    assert json.loads(done.stderr)["event"] == "still on stderr"


def test_a_feature_that_fails_half_way_is_taken_back_whole():
    done = run("""
        from mcp_otel.process.patch_table import Feature
        from mcp_otel.process.patches import patches

        class Server:
            def inherited(self): ...

        server = Server()
        server.own = server.last = "stock"
        feature = Feature("toy", "it is lost", ("self:inherited", "self:own", "self:last"))

        assert not patches.apply(feature, server, inherited=repr, own=str.upper, last=int)
        assert "inherited" not in vars(server)
        assert server.own == server.last == "stock"
    """)
    assert done.stderr.count("so it is lost") == 1


def test_the_configured_propagator_reads_meta(server, collector):
    with server(TOOLS, OTEL_PROPAGATORS="b3") as host:
        host.call("work", meta={"b3": f"{'a' * 32}-{'b' * 16}-1"})

    span = collector.span("tools/call work")
    assert (span.trace_id, span.parent_id) == ("a" * 32, "b" * 16)


def test_a_new_sdk_is_one_file(tmp_path, collector):
    (tmp_path / "toy.py").write_text(
        textwrap.dedent("""
        class Toy:
            async def handle(self, method, params):
                return {"content": []}
        """)
    )
    (tmp_path / "adapters").mkdir()
    (tmp_path / "adapters" / "toy.py").write_text(
        textwrap.dedent("""
        from mcp_otel.calls.call import Call
        from mcp_otel.calls.message import Message
        from mcp_otel.core.request import Server
        from mcp_otel.calls.server.serving import serve

        SERVER_CLASSES = {"toy": "Toy"}

        def attach(toy):
            server = Server(RuntimeError, lambda wanted: None, "toy", fails_unknown_names=True)
            stock = toy.handle

            def handle(method, params):
                request = Call(Message(server, method, 1, params))
                return serve(request, lambda: stock(method, params), dict)

            toy.handle = handle
            return server
        """)
    )
    run(
        f"""
        import asyncio, mcp_otel, toy
        from mcp_otel.sdks import servers

        servers.__path__.append({str(tmp_path / "adapters")!r})  # As if the file were there.
        server = mcp_otel.instrument(toy.Toy())
        asyncio.run(server.handle("tools/call", {{"name": "play"}}))
        """,
        PYTHONPATH=str(tmp_path),
        OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint,
    )

    assert collector.span("tools/call play").attributes[names.OUTCOME] == "ok"
    assert collector.total(names.OPERATION_DURATION.name, {names.SERVER: "toy"}) == 1
