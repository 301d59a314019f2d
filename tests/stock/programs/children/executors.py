"""A process pool gives its answers and its workers' lines, however the workers are started."""

import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from suite import instrument, note

STOCK = {
    "console": ["working under fork", "working under forkserver", "working under spawn"],
    "notes": ["fork 4", "forkserver 10", "spawn 5"],
}


def work(method):
    logging.warning("working under %s", method)
    return len(method)


if __name__ == "__main__":
    instrument()
    for method in ("fork", "forkserver", "spawn"):
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            note(method, pool.submit(work, method).result())
