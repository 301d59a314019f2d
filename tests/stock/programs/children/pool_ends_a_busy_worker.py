"""A tool leaves `with Pool` while the worker is in C code, where no Python handler can run."""

import multiprocessing
import sqlite3

from suite import instrument, new_server

CALLS = ["query"]
STOCK = {"answers": ["gave up"]}

mcp = instrument(new_server())
forking = multiprocessing.get_context("fork")
started = forking.Event()


def endless_query():
    database = sqlite3.connect(":memory:")
    started.set()
    database.execute(
        "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c"
    )


@mcp.tool()
def query() -> str:
    with forking.Pool(1) as pool:
        result = pool.apply_async(endless_query)
        started.wait()
        result.wait(0.3)
        return "done" if result.ready() else "gave up"


mcp.run()
