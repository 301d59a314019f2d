"""The resource that describes this process, and the scope of this package's own items."""

import os
from functools import cache
from typing import Any
from uuid import uuid4

from opentelemetry.sdk import resources
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.sdk.version import __version__ as sdk_version

from mcp_otel.core import names
from mcp_otel.process import identity


class _ProcessResource(Resource):
    """A resource that names its service late, as the first request may follow the first span."""

    @property
    def attributes(self) -> Any:
        found = dict(super().attributes)
        if str(found[resources.SERVICE_NAME]).startswith("unknown_service"):
            found[resources.SERVICE_NAME] = identity.service_name()
        # A record that is made outside a request names no server, so the dashboards go by this.
        if (servers := identity.server_names()) and servers != found[resources.SERVICE_NAME]:
            found[names.PROCESS_SERVERS] = servers
        if version := identity.service_version():
            found.setdefault(resources.SERVICE_VERSION, version)
        found.setdefault(resources.SERVICE_INSTANCE_ID, _instance_id(_FIRST_PID))
        if (pid := os.getpid()) != _FIRST_PID:  # A forked child is another service instance.
            found[resources.SERVICE_INSTANCE_ID] = _instance_id(pid)
            if resources.PROCESS_PID in found:
                found[resources.PROCESS_PID] = pid
        return found

    def merge(self, other: Resource) -> Resource:
        """Ignore the instance id that a provider merges in at a fork. `attributes` has its own."""
        return self


SCOPE = InstrumentationScope(names.SCOPE)
_FIRST_PID = os.getpid()


@cache
def _instance_id(pid: int) -> str:
    return str(uuid4())


@cache
def resource() -> Resource:
    """Return the resource. Named detectors use threads, so the first call must come before exit."""
    if os.environ.get("OTEL_EXPERIMENTAL_RESOURCE_DETECTORS"):
        detected = Resource.create()
        return _ProcessResource(detected.attributes, detected.schema_url)
    # `Resource.create` would wait for a thread pool, and this may be a running event loop.
    found: dict[str, Any] = {
        resources.TELEMETRY_SDK_LANGUAGE: "python",
        resources.TELEMETRY_SDK_NAME: "opentelemetry",
        resources.TELEMETRY_SDK_VERSION: sdk_version,
    }
    # Only newer SDKs have this detector.
    if instance := getattr(resources, "ServiceInstanceIdResourceDetector", None):
        found |= instance().detect().attributes
    found |= resources.OTELResourceDetector().detect().attributes
    found[resources.SERVICE_NAME] = found.get(resources.SERVICE_NAME) or "unknown_service"
    return _ProcessResource(found)
