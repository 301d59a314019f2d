"""Fail a test in which a server used a deprecated feature, even if the request succeeded."""

from collections.abc import Generator

import pytest

from mcp_otel.calls.server.outgoing import deprecations
from mcp_otel.core.request import CallView
from mcp_otel.core.settings import resolve
from mcp_otel.core.text import printable
from mcp_otel.process.runtime import runtime


def watch(config: pytest.Config) -> None:
    """Register the plugin that checks every test of this run."""
    if not resolve().settings.enabled:
        raise pytest.UsageError(
            "MCP_OTEL_ENABLED is false, so --mcp-otel-fail-on-deprecated would see nothing. "
            "Unset the variable."
        )
    plugin = _DeprecationPlugin()
    runtime.sinks.on_deprecated_use.append(plugin.record_use)
    config.add_cleanup(lambda: runtime.sinks.on_deprecated_use.remove(plugin.record_use))
    config.pluginmanager.register(plugin)


class _DeprecationPlugin:
    """Fails a test for a use during its set-up or body, and its teardown for a later use."""

    def __init__(self) -> None:
        self._uses: dict[str, None] = {}

    def record_use(self, call: CallView, feature: str) -> None:
        if deprecations.SENT_BY_CLIENT.get(call.method) == feature:
            return
        title, advice = deprecations.ADVICE[feature]
        # The name comes from the parameters, because `request.tool` may not be set yet.
        where = f"{call.method} {call.params.get('name', '')}".strip()
        use = f"{call.server.label} used {title} in {where or 'the background'}. {advice}."
        self._uses[printable(use)] = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        return (yield from self._check())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None, None, None]:
        return (yield from self._check())

    def _check(self) -> Generator[None, None, None]:
        try:
            yield
        finally:  # A test that has failed already keeps its own failure.
            uses, self._uses = self._uses, {}
        if uses:
            pytest.fail("\n".join(["Deprecated by MCP 2026-07-28:", *uses]), pytrace=False)
