"""A pool pickles `signal.signal` as its initializer, and `os._exit` as a job."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor

from suite import instrument, note

STOCK = {"notes": ["True", "BrokenProcessPool"]}

if __name__ == "__main__":
    instrument()
    context, ignoring = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
    with ProcessPoolExecutor(1, context, signal.signal, ignoring) as pool:
        note(pool.submit(signal.getsignal, signal.SIGINT).result() == signal.SIG_IGN)
        note(type(pool.submit(os._exit, 1).exception()).__name__)
