"""Every SDK that is supported. The support table in the docs is checked against this."""

import sys
from typing import NamedTuple

from tests.support.environments import python_with
from tests.support.host import LEGACY, MODERN

# The rows at an SDK's oldest version also run the oldest libraries that we accept.
OLDEST = (
    "opentelemetry-api==1.39.0",
    "opentelemetry-sdk==1.39.0",
    "opentelemetry-exporter-otlp==1.39.0",
    "orjson==3.10.0",
    "structlog==24.1.0",
    "wrapt==1.16.0",
)
# What those SDKs were released with; they no longer import beside the newest.
OF_THE_TIME = ("mcp==1.10.0", "pydantic<2.12", "starlette<1")
FOR_THE_TESTS = ("fastapi", "opentelemetry-instrumentation-asgi>=0.60b0")


class Row(NamedTuple):
    requirement: str
    flavour: str
    modern: bool
    pins: tuple = ()

    def __str__(self):
        return f"{self.requirement}-{self.flavour}"

    @property
    def python(self):
        if self.requirement == "installed":
            return sys.executable
        return python_with(self.requirement, *self.pins, *FOR_THE_TESTS)

    @property
    def revisions(self):
        return (LEGACY, MODERN) if self.modern else (LEGACY,)

    @property
    def wraps(self):
        return self.flavour == "fast" and self.requirement != "fastmcp==2.10.0"


INSTALLED = [Row("installed", flavour, True) for flavour in ("high", "low")]
ROWS = [
    *(
        Row(requirement, flavour, modern, pins)
        for requirement, modern, pins in (
            ("mcp==1.10.0", False, OLDEST + OF_THE_TIME),
            ("mcp<2", False, ()),
            ("mcp==2.0.0", True, OLDEST),
            ("mcp<3", True, ("mcp>2.0.0",)),
        )
        for flavour in ("high", "low")
    ),
    Row("fastmcp==2.10.0", "fast", False, OLDEST + OF_THE_TIME),
    Row("fastmcp<3", "fast", False, ("fastmcp>=2.14",)),
    Row("fastmcp==3.0.0", "fast", False, OLDEST),
    Row("fastmcp<4", "fast", False, ("fastmcp>3.0.0",)),
    Row("fastmcp==4.0.0", "fast", True, OLDEST),
    Row("fastmcp<5", "fast", True, ("fastmcp>4.0.0",)),
]
FAMILIES = [INSTALLED[0], *(row for row in ROWS if str(row) in ("mcp<2-high", "fastmcp<5-fast"))]
