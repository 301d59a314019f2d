import pytest

from tests.support.manual import code_block
from tests.testing.runs import assert_all_pass

pytest_plugins = ["pytester"]


@pytest.mark.parametrize("flavour", ["high", "low"])
def test_the_fixture_holds_what_one_test_caused(project, flavour):
    assert_all_pass(project.run("capturing.py", FLAVOUR=flavour))


@pytest.mark.parametrize(
    "env",
    [
        {"OTEL_SDK_DISABLED": "true", "OTEL_PROPAGATORS": "none"},
        {
            "OTEL_TRACES_SAMPLER": "always_off",
            "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "2",
            "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "1",
            "OTEL_TRACES_EXPORTER": "console",
            "OTEL_LOGS_EXPORTER": "none",
        },
    ],
    ids=["disabled", "limited"],
)
def test_otel_variables_do_not_change_what_it_holds(project, env):
    assert_all_pass(project.run("capturing.py", **env))


def test_what_it_holds_does_not_reach_the_developers_collector(project, collector):
    assert_all_pass(project.run("capturing.py", OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint))

    # One test there calls this tool without the fixture.
    calls = [(span.kind, span.name) for span in collector.spans if "tools/call" in span.name]
    assert calls == [("SERVER", "tools/call old_style"), ("CLIENT", "tools/call old_style")]
    assert [log.body for log in collector.logs if log.attributes["logger"] in ("shop", "ctx")] == [
        "from ctx"
    ]


def test_it_works_beside_providers_that_the_application_set(project):
    project.pytester.makeconftest(
        """
        from opentelemetry import logs, trace
        from opentelemetry.sdk.logs import LoggerProvider
        from opentelemetry.sdk.trace import TracerProvider

        trace.set_tracer_provider(TracerProvider())
        logs.set_logger_provider(LoggerProvider())
        """
    )
    assert_all_pass(project.run("capturing.py", "-k", "not tools_own_span"))


def test_the_first_import_may_be_inside_a_test(project, collector):
    project.pytester.makepyfile(
        lazy="import shop\nserver = shop.build(redact_keys='left')",
        test_lazy="""
        import pytest

        @pytest.mark.parametrize("again", range(2))
        def test_its_keywords_last(mcp_telemetry, again):
            import lazy

            lazy.shop.call(lazy.server, "order", n=2)
            left = [record["left"] for record in mcp_telemetry.records if "left" in record]
            assert left == ["[REDACTED]"]
            assert "tools/call order" in [span.name for span in mcp_telemetry.spans]
        """,
    )
    project.run(OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint).assert_outcomes(passed=2)


def test_a_record_names_its_tool_even_if_the_server_is_slow_to_list(project):
    project.pytester.makepyfile(
        """
        import asyncio
        import shop
        from tests.servers.flavours import Low

        class Slow(Low):
            async def shaped(self, kind, **fields):
                await asyncio.sleep(0.2)
                return await super().shaped(kind, **fields)

        def test_first_call(mcp_telemetry):
            made = Slow("shop")
            made.add(shop.order)
            shop.call(shop.mcp_otel.instrument(made.server), "order")
            assert mcp_telemetry.records[0]["gen_ai.tool.name"] == "order"
        """
    )
    project.run().assert_outcomes(passed=1)


def test_a_failing_test_shows_its_own_log_lines(project):
    project.pytester.makepyfile(
        """
        import shop

        def test_fails(mcp_telemetry):
            shop.log.warning("the " + "clue")
            raise AssertionError
        """
    )
    project.run().stdout.fnmatch_lines(["*Captured stderr call*", "*the clue*"], consecutive=True)


def test_a_run_that_does_not_use_the_plugin_imports_only_its_front(project):
    project.pytester.makepyfile(
        """
        import sys

        def test_modules():
            heavy = ("mcp", "opentelemetry", "structlog", "orjson", "wrapt", "pydantic")
            loaded = sorted(name for name in sys.modules if name.startswith(heavy))
            front = ["", ".api", ".core", ".core.version", ".testing"]
            assert loaded == [f"mcp_otel{name}" for name in front]
        """
    )
    project.run().assert_outcomes(passed=1)


def test_the_example_in_the_manual_passes(project):
    example = code_block("author.md", "Test your server")
    project.pytester.makepyfile(example)

    project.run("--mcp-otel-fail-on-deprecated").assert_outcomes(passed=1)
