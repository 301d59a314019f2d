"""A spawned worker imports the server's module again, so it is instrumented when it is ended."""

import logging
import multiprocessing
import sqlite3
import time

from suite import instrument, note

STOCK = {"console": ["worker is busy"], "notes": ["-15"]}

instrument()


def work(started):
    logging.warning("worker is busy")
    database = sqlite3.connect(":memory:")
    started.set()
    database.execute(
        "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c"
    )


if __name__ == "__main__":
    spawning = multiprocessing.get_context("spawn")
    started = spawning.Event()
    worker = spawning.Process(target=work, args=[started])
    worker.start()
    started.wait()
    time.sleep(0.3)
    worker.terminate()
    worker.join()
    note(worker.exitcode)
