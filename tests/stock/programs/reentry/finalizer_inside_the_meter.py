"""A failed `Future` is collected, and logs, while the application's meter holds its lock."""

import asyncio
import gc
import itertools
import logging

from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider, SimpleFixedSizeExemplarReservoir
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.metrics.view import View
from suite import instrument, new_server

CALLS = ["work", "work"]
ANY_ORDER = True
STOCK = {"answers": ["ok"] * 2, "console": ["working", "Future exception was never retrieved"] * 2}


def new_reservoir(**_):
    """The SDK calls this under its lock, where any allocation may start a collection."""
    if next(reservoirs):  # The first is made along with the instrument, under another lock.
        futures.clear()
        gc.collect()
    return SimpleFixedSizeExemplarReservoir()


futures, reservoirs = [], itertools.count()
view = View(instrument_name="*log*", exemplar_reservoir_factory=lambda _: new_reservoir)
metrics.set_meter_provider(MeterProvider([InMemoryMetricReader()], views=[view]))
logging.basicConfig(level="WARNING")
mcp = instrument(new_server())


@mcp.tool()
async def work() -> str:
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(lambda _, context: logging.error(context["message"]))
    futures.append(loop.create_future())
    futures[-1].set_exception(ValueError("lost"))
    logging.warning("working")
    return "ok"


mcp.run()
futures.clear()
gc.collect()
