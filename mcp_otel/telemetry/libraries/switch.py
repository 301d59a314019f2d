"""An instrumentor is a singleton, so only one party can have it on. We give way to the other."""

from collections.abc import Callable
from typing import Any

from mcp_otel.process import patch_table
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.patches import patches, wrapping


def instance_of(kind: Any) -> Any:
    """Return an instrumentor class's one instance. Making it again would reset its options."""
    return vars(kind).get("_instance") or kind()


class Switch:
    """`retry` is called after the application has tried, in case it was turned down."""

    def __init__(self, instrumentor: Any, retry: Callable[[], object]) -> None:
        self.instrumentor, self._retry = instrumentor, retry
        self._instrument, self._is_ours = instrumentor.instrument, False
        patches.apply(
            patch_table.INSTRUMENTOR_SWITCH, instrumentor, instrument=wrapping(self._give_way)
        )

    @property
    def is_on(self) -> bool:
        """Whether anyone has it on."""
        return bool(self.instrumentor.is_instrumented_by_opentelemetry)

    def turn_on(self, **options: Any) -> None:
        """Switch it on. The caller has checked that it is off and that its library fits."""
        self._instrument(skip_dep_check=True, **options)
        self._is_ours = True

    def turn_off(self) -> None:
        """Switch it off, unless the application has it on."""
        if self._is_ours and self.is_on:
            self.instrumentor.uninstrument()
        self._is_ours = False

    def conflict(self) -> Any:
        """Return what the instrumentor needs of its library and does not find, if anything."""
        from opentelemetry.instrumentation.dependencies import get_dependency_conflicts

        return get_dependency_conflicts(self.instrumentor.instrumentation_dependencies())

    def _give_way(self, instrument: Any, _: Any, args: Any, kwargs: Any) -> Any:
        guarded(self.turn_off)()
        try:
            return instrument(*args, **kwargs)
        finally:
            guarded(self._retry)()
