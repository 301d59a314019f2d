"""Four ways to force UTF-8 on stderr, one after another."""

import codecs
import io
import logging
import os
import sys

from suite import instrument

ENV = {"PYTHONIOENCODING": "ascii"}
STOCK = {"console": ["reconfigured é", "detached é", "with a codec é", "opened again é", "logged"]}

instrument()
sys.stderr.reconfigure(encoding="utf-8")
print("reconfigured é", file=sys.stderr, flush=True)
sys.stderr = io.TextIOWrapper(sys.stderr.detach(), encoding="utf-8")
print("detached é", file=sys.stderr, flush=True)
sys.stderr = earlier = codecs.getwriter("utf-8")(sys.stderr.detach())
print("with a codec é", file=sys.stderr, flush=True)
sys.stderr = os.fdopen(sys.stderr.fileno(), "w", encoding="utf-8", closefd=False)
print("opened again é", file=sys.stderr, flush=True)
logging.warning("logged")
