"""A child gets no more descriptors, and no other ignored or blocked signals, than it would have."""

import signal
import subprocess
import sys
from pathlib import Path

from suite import instrument, note

STOCK = {"notes": ["descriptors []", "blocked set()", "ignored []"], "environment": {}}

report = """
import os, signal
print("descriptors", [fd for fd in range(3, 256) if os.path.exists(f"/dev/fd/{fd}")])
print("blocked", signal.pthread_sigmask(signal.SIG_BLOCK, []))
endings = signal.SIGTERM, signal.SIGHUP
print("ignored", [number for number in endings if signal.getsignal(number) == signal.SIG_IGN])
"""

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.
instrument()
note(subprocess.check_output([sys.executable, "-c", report], close_fds=False, text=True).strip())
with Path("environment").open("w") as listing:
    subprocess.run(["env", "-0"], stdout=listing)
