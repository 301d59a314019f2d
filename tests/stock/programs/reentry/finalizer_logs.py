"""With the application's own meter provider, a finalizer logs at every point of a request."""

import asyncio
import gc
import logging

from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from suite import instrument, new_server

CALLS = ["work"] * 120
ENV = {"PYTHONUNBUFFERED": "1"}  # Python's own buffer refuses a write from within a write.
ANY_ORDER = True
STOCK = {
    "answers": ["ok"] * 120,
    "console": ["working", "Future exception was never retrieved"] * 120,
}

metrics.set_meter_provider(MeterProvider([InMemoryMetricReader()]))
logging.basicConfig(level="WARNING")
mcp = instrument(new_server())
offsets = iter(range(1, 121))


@mcp.tool()
async def work() -> str:
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(lambda _, context: logging.error(context["message"]))
    gc.collect(0)
    future = loop.create_future()
    future.set_exception(ValueError("lost"))
    future.cycle = future
    del future
    gc.set_threshold(gc.get_count()[0] + next(offsets))  # Each call is interrupted a little later.
    logging.warning("working")
    return "ok"


mcp.run()
gc.collect()
