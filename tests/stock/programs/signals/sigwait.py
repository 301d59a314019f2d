"""The application blocks SIGTERM and waits for it, so no thread of ours may take it."""

import logging
import os
import signal
import time

from suite import instrument, note

STOCK = {"console": ["waiting"], "notes": ["SIGTERM"]}

instrument()
logging.warning("waiting")
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.kill(os.getpid(), signal.SIGTERM)
time.sleep(0.2)
note(signal.Signals(signal.sigwait([signal.SIGTERM])).name)
