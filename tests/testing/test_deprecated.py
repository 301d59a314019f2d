import pytest

from tests.testing.runs import OPTION, assert_deprecated_uses_fail

pytest_plugins = ["pytester"]


def test_deprecated_use_passes_by_default(project):
    project.run("deprecated.py").assert_outcomes(passed=6)


def test_the_option_fails_each_test_in_which_the_server_used_a_feature(project):
    assert_deprecated_uses_fail(project.run("deprecated.py", OPTION))


def test_the_ini_setting_does_the_same_also_in_workers(project):
    project.pytester.makeini("[pytest]\nmcp_otel_fail_on_deprecated = true")

    assert_deprecated_uses_fail(project.run("deprecated.py", "-n1"))


def test_a_use_is_charged_to_the_right_test_and_hides_no_other_failure(project):
    project.pytester.makepyfile(
        """
        import asyncio

        import pytest
        import shop
        from mcp import Client, MCPError
        from tests.calls.host.peers import build

        @pytest.fixture
        def used_after():
            yield
            shop.call(shop.server, "old_style")

        def test_teardown(used_after):
            pass

        def test_own_failure():
            shop.call(shop.server, "old_style")
            raise KeyError("its own")

        def test_clean():
            assert shop.call(shop.server, "order") == "ordered"

        @pytest.mark.parametrize("callback", [shop.answer, None], ids=["able", "unable"])
        def test_rounds(callback):
            async def main():
                server = shop.mcp_otel.instrument(build("2026-07-28"))
                async with Client(server, sampling_callback=callback) as client:
                    try:
                        await client.call_tool("ask", {"prompt": "2+2?"})
                    except MCPError:
                        assert callback is None

            asyncio.run(main())
        """
    )
    result = project.run(OPTION, "-vv")

    result.assert_outcomes(passed=2, failed=3, errors=1)
    result.stdout.fnmatch_lines(
        [
            "FAILED *test_own_failure - KeyError*",
            "FAILED *test_rounds?able? - Failed: Deprecated*",
            "FAILED *test_rounds?unable? - Failed: Deprecated*",
            "ERROR *test_teardown - Failed: Deprecated*",
        ]
    )


def test_the_option_refuses_to_watch_a_package_that_is_switched_off(project):
    result = project.run("deprecated.py", OPTION, MCP_OTEL_ENABLED="false")

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["ERROR: MCP_OTEL_ENABLED is false*"])
