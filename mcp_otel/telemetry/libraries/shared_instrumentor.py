"""Share an instrumentor with the application.

An instrumentor is a singleton with one set of options. If the application switches it on, we switch
ours off first, so that the application's options apply.
"""

from collections.abc import Callable
from typing import Any

from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping


def instance_of(kind: Any) -> Any:
    """Return an instrumentor class's one instance. A second call of the class resets it."""
    return vars(kind).get("_instance") or kind()


class SharedInstrumentor:
    """An instrumentor that we may switch on.

    `retry` runs after each `instrument()` of the application's, in case that call left it off.
    """

    def __init__(self, instrumentor: Any, retry: Callable[[], object]) -> None:
        self.instrumentor, self._retry = instrumentor, retry
        self._instrument, self._is_ours = instrumentor.instrument, False
        patches.apply(
            patch_table.INSTRUMENTOR_SWITCH,
            instrumentor,
            instrument=wrapping(self._defer_to_application),
        )

    @property
    def is_on(self) -> bool:
        """Whether the instrumentor is on, for us or for the application."""
        return bool(self.instrumentor.is_instrumented_by_opentelemetry)

    def turn_on(self, **options: Any) -> None:
        """Switch the instrumentor on. The caller has checked `is_on` and `conflict`."""
        self._instrument(skip_dep_check=True, **options)
        self._is_ours = True

    def turn_off(self) -> None:
        """Switch the instrumentor off, unless the application switched it on."""
        if self._is_ours and self.is_on:
            self.instrumentor.uninstrument()
        self._is_ours = False

    def conflict(self) -> Any:
        """Return the instrumentor's requirement that the installed library fails, if any."""
        from opentelemetry.instrumentation.dependencies import get_dependency_conflicts

        return get_dependency_conflicts(self.instrumentor.instrumentation_dependencies())

    def _defer_to_application(self, instrument: Any, _: Any, args: Any, kwargs: Any) -> Any:
        guarded(self.turn_off)()
        try:
            return instrument(*args, **kwargs)
        finally:
            guarded(self._retry)()
