"""A bad day of many servers. `python -m tests.history.untidy FOLDER` writes it."""

import json
import sys
import time
from pathlib import Path

from mcp_otel.core import names
from mcp_otel.core.redact.errors import describe
from tests.history.day import write_day
from tests.history.made import Made

MARKUP = '"><img src=x onerror=injected=1></script><b>{{7*7}}$x^$'
MARKUP_TOOL = "<b>$\\x{$注文</svg>"
LONG_SERVER = "warehouse_" * 12
LONG_TOOLS = [f"{'export_the_quarterly_ledger_' * 4}for_{place}" for place in ("east", "west")]
HEBREW_SERVER, HEBREW_TOOL = "חנות", "חיפוש"
CAUSES = [f"{first}{second}Error: it broke" for first in "ABCDEF" for second in "abcde"]
CONVERSATION = "trip-to-oslo"


def write_untidy_day(folder):
    write_day(folder)
    with Made(folder, MARKUP) as made:
        made.call(
            *(MARKUP_TOOL, "crashed", f"reason {MARKUP}"),
            ms=60_000,
            logs=[f"line {MARKUP}", "w" * 3000],
            inner=[(f"span {MARKUP}", 0.5, 0.75)],
            traceback=f"frame {MARKUP}",
            fields={MARKUP: MARKUP, names.CONVERSATION: MARKUP},
        )
    with Made(folder, LONG_SERVER) as made:
        for tool in LONG_TOOLS:
            made.call(tool, ms=20_000)
            for outcome in ("failed", "crashed", "rejected", "cancelled"):
                made.call(tool, outcome, f"the ledger is {outcome}")
    with Made(folder, HEBREW_SERVER) as made:
        made.call(HEBREW_TOOL, "failed", "לא נמצא", ms=2000)
    with Made(folder, "many-causes") as made:
        for number, cause in enumerate(CAUSES):
            made.call("fragile", "crashed", cause, ago=900 - number, logs=[f"before {cause}"])
    with Made(folder, "vault") as made:
        for number, key in enumerate(["api_token"] * 9 + ["region"]):
            made.call("unlock", "crashed", f"KeyError: '{key}'", ago=100 - number)
        made.call("chained", "crashed", "RuntimeError: cannot load", traceback=chained_traceback())
        made.call("long", ms=30_000, inner=long_trace(), logs=[("error", "row 7 is bad"), "done"])
    with Made(folder, "broken") as made:
        fields = {names.EXIT_CODE: 1, names.STEP: names.HANDSHAKE, "logger": names.SCOPE}
        made.log("error", names.EXITED_EVENT, fields=fields | {"stderr": "reading\nno licence"})
    talk = {names.CONVERSATION: CONVERSATION}
    with Made(folder, "flights") as made:
        made.call("find_flight", ago=200, ms=4000, fields=talk)
        made.call("book", "failed", "sold out", ago=170, ms=900, fields=talk)
    with Made(folder, "hotels") as made:
        made.call("find_hotel", ago=185, ms=2500, fields=talk)
    with Made(folder, "crasher") as made:
        made.measure(names.LISTED_TOOLS, {names.TOOL: "only_once"}, 1)
    call = {"server": "crasher", "method": "tools/call", "tool": "only_once", "trace_id": None}
    call |= {"span_id": None, "start_s": time.time() - 30}
    state = json.dumps({"pid": 1, "service": "crasher", "in_flight": [call]})
    (
        folder / f"mcp-otel-v1-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{0:012}.state"
    ).write_text(state + "\n")
    (folder / "<img src=x onerror=injected=1>").touch()


def long_trace():
    """200 spans, of which the hundredth takes four fifths of the time."""
    edges = [n / 1000 + 0.8 * (n >= 100) for n in range(201)]
    return [(f"SELECT page {n + 1}", edges[n], edges[n + 1]) for n in range(200)]


def chained_traceback():
    """The frames of `raise A from B`, with far more of them after B than are shown."""

    def ping(depth):
        return pong(depth - 1) if depth else load()

    def pong(depth):
        return ping(depth)

    def load():
        try:
            raise OSError("the disk is " + "full")
        except OSError as cause:
            raise RuntimeError("cannot load") from cause

    try:
        ping(20)
    except RuntimeError as error:
        return describe(error)["exception.stacktrace"].rpartition("\n")[0]


if __name__ == "__main__":
    write_untidy_day(Path(sys.argv[1]))
