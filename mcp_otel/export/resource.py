"""The resource that describes this process."""

from functools import cache
from typing import Any

from opentelemetry.sdk.resources import SERVICE_NAME, Resource

from mcp_otel.runtime import identity
from mcp_otel.runtime.pump import after_fork


class _ProcessResource(Resource):
    """Its service name is settled by the first request, which may come after the first span."""

    # The encoders hash the resource for each record, and the stock hash serialises it as JSON.
    __hash__ = object.__hash__

    @property
    def attributes(self) -> Any:
        found = dict(super().attributes)
        if str(found[SERVICE_NAME]).startswith("unknown_service"):
            found[SERVICE_NAME] = identity.service_name()
        return found


@cache
def resource() -> Resource:
    """Return the resource. Detection uses threads, so the first call must come before exit."""
    detected = Resource.create()
    return _ProcessResource(detected.attributes, detected.schema_url)


after_fork(resource.cache_clear)  # A child is another service instance.
