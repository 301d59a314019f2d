"""Under `redirect_stderr` the buffer gets prints, warnings and a new handler's lines, as text."""

import io
import logging
import sys
import warnings
from contextlib import redirect_stderr

from suite import instrument, note

HIDDEN = ["for the buffer"]
STOCK = {
    "console": ["afterwards"],
    "notes": ["printed for the buffer", "warned for the buffer", "logged for the buffer"],
}

logging.basicConfig()
instrument()
warnings.formatwarning = lambda message, *_: f"{message}\n"
snippet = logging.getLogger("snippet")
snippet.propagate = False
with redirect_stderr(io.StringIO()) as buffer:
    print("printed for the buffer", file=sys.stderr)
    warnings.warn("warned for the buffer", stacklevel=1)
    snippet.addHandler(logging.StreamHandler())
    snippet.warning("logged for the buffer")
note(buffer.getvalue().strip())
logging.warning("afterwards")
