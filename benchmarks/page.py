"""`python -m benchmarks.page`: the size of the report's page on a bad day, and its time to open.

It needs `chromium` on the PATH.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.contestants import heading, row, spread
from benchmarks.made_up_history import write_copies
from mcp_otel.core import names
from tests.history import untidy
from tests.history.made import Made
from tests.support.environments import python_with
from tests.support.process import ROOT, environment

SERVERS, CALLS_EACH, TOOLS_EACH = 50, 2000, 20
MAX_MB, MAX_OPEN_S = 5, 2


def main(rounds: int = 5) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        one, folder, page = (Path(scratch, name) for name in ("one", "all", "page.html"))
        _write_server(one)
        write_copies(one, folder, processes=SERVERS, servers=SERVERS, repeats=1, days=0)
        report = [sys.executable, "-m", "mcp_otel", "report", "--dir", str(folder)]
        start_s = time.perf_counter()
        subprocess.run([*report, "--output", str(page)], check=True, env=environment())
        written_s, megabytes = time.perf_counter() - start_s, page.stat().st_size / 1e6
        assert f">{SERVERS * CALLS_EACH:,}</dd>" in page.read_text(encoding="utf-8")
        browser = [
            python_with("playwright", ours=False),
            ROOT / "tests/ecosystem/report_browser.py",
        ]
        times = json.loads(subprocess.check_output([*browser, "time", *[page] * rounds]))
    opened_s, searched_s, cpu_s = zip(*times, strict=True)
    title = f"The page of {SERVERS * CALLS_EACH:,} calls on {SERVERS} servers"
    heading(title, "MB", "Written in s", "Opens in s", "Its CPU s", "A search in s")
    row(f"{megabytes:.1f}", f"{written_s:.1f}", spread(opened_s), spread(cpu_s), spread(searched_s))
    if megabytes >= MAX_MB or sorted(opened_s)[rounds // 2] >= MAX_OPEN_S:
        sys.exit(f"The page must stay under {MAX_MB} MB and open within {MAX_OPEN_S} s.")


def _write_server(folder: Path) -> None:
    """One call in twenty crashes, of one of thirty causes, after 60 spans and with a traceback."""
    chance, traceback = random.Random(1), untidy.chained_traceback()
    with Made(folder, "bench") as made:
        for number in range(CALLS_EACH):
            tool = f"tool_{chance.randrange(TOOLS_EACH)}"
            usual = {
                "ago": 80_000 * (1 - number / CALLS_EACH),
                "ms": chance.lognormvariate(4, 1.5),
                "fields": {names.CONVERSATION: f"conversation-{number // 10}"},
                "logs": [f"{tool} began"],
            }
            if number % 20:
                made.call(tool, **usual)
            else:
                reason, inner = chance.choice(untidy.CAUSES), untidy.long_trace()[70:130]
                made.call(tool, "crashed", reason, traceback=traceback, inner=inner, **usual)


if __name__ == "__main__":
    main()
