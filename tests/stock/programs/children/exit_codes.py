"""A forked child's exit code tells how it ended."""

import multiprocessing
import os
import signal
import sys
import time

from suite import instrument, note

STOCK = {"console": ["ValueError: bad row"], "notes": ["3", "4", "-15", "-1", "1"]}


def wait_to_be_ended(number):
    os.kill(os.getpid(), number)
    time.sleep(60)


def fail():
    sys.stderr.write("  ")  # Indents the heading that multiprocessing prints, with its number.
    raise ValueError("bad row")


signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.
instrument()
for target, *args in [
    (sys.exit, 3),
    (os._exit, 4),
    (wait_to_be_ended, signal.SIGTERM),
    (wait_to_be_ended, signal.SIGHUP),
    (fail,),
]:
    child = multiprocessing.get_context("fork").Process(target=target, args=args)
    child.start()
    child.join()
    note(child.exitcode)
