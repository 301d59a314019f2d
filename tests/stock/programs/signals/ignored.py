"""Ignored signals stay ignored, as under `nohup`, and in children too."""

import signal
import subprocess

from suite import instrument, note

STOCK = {"notes": ["alive", "the child is alive"]}

signal.signal(signal.SIGHUP, signal.SIG_IGN)
instrument()
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.raise_signal(signal.SIGHUP)
signal.raise_signal(signal.SIGTERM)
note("alive")
script = "kill -HUP $$; kill -TERM $$; echo the child is alive"
note(subprocess.check_output(["sh", "-c", script], text=True).strip())
