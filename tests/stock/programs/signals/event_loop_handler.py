"""The event loop takes SIGTERM for a graceful stop, and a second one ends the process."""

import asyncio
import logging
import os
import signal

from suite import instrument

STOCK = {"status": "SIGTERM", "console": ["draining"]}


async def main():
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stopping.set)
    os.kill(os.getpid(), signal.SIGTERM)
    await stopping.wait()
    logging.warning("draining")
    loop.remove_signal_handler(signal.SIGTERM)
    os.kill(os.getpid(), signal.SIGTERM)
    await asyncio.sleep(60)


instrument()
asyncio.run(main())
