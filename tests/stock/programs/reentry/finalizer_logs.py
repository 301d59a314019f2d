"""The application has its own meter provider, and finalizers log all through a request."""

import gc
import logging

from opentelemetry import context, metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from suite import instrument, new_server

ENV = {"PYTHONUNBUFFERED": "1"}  # Python's own buffer refuses a write from within a write.
CALLS = ["work", "work"]
ANY_ORDER = True
STOCK = {"answers": ["ok"] * 2, "console": ["working"] * 2 + ["never retrieved"] * 2000}


class Leak:
    """Logs when it is collected, as a failed `Future` does, and leaves another for next time."""

    left = 2000

    def __init__(self):
        self.cycle = self

    def __del__(self):
        logging.error("never retrieved")
        Leak.left -= 1
        if Leak.left:
            Leak()


# Python 3.11 can crash if a finalizer reads a context variable just as that is being unset.
context.attach(context.Context())
metrics.set_meter_provider(MeterProvider([InMemoryMetricReader()]))
logging.basicConfig(level="WARNING")
mcp = instrument(new_server())
leaks = [Leak()]


@mcp.tool()
async def work() -> str:
    leaks.clear()
    gc.collect()
    gc.set_threshold(1, 1, 1)
    logging.warning("working")
    return "ok"


mcp.run()
while Leak.left:
    gc.collect()
