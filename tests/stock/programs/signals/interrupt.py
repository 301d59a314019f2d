"""Ctrl-C cancels the main task of `asyncio.run`, which it does only under Python's own handler."""

import asyncio
import logging
import signal
import sys

from suite import instrument

STOCK = {"status": "SIGINT", "console": ["cancelled", "KeyboardInterrupt"]}


async def main():
    try:
        signal.raise_signal(signal.SIGINT)
        await asyncio.sleep(60)
    except asyncio.CancelledError:
        logging.warning("cancelled")
        raise


signal.signal(signal.SIGINT, signal.default_int_handler)
sys.excepthook = lambda kind, *_: print(kind.__name__, file=sys.stderr)
instrument()
asyncio.run(main())
