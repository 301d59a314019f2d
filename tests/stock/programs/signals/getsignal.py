"""`getsignal`, and what `signal` returns, show what the application set."""

import signal

from suite import instrument, note

STOCK = {"notes": ["True"] * 7}


def handler(number, frame):
    pass


signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, handler)
instrument()
note(signal.getsignal(signal.SIGTERM) is signal.SIG_DFL)
note(signal.getsignal(signal.SIGINT) is signal.default_int_handler)
note(signal.getsignal(signal.SIGHUP) is handler)
note(signal.signal(signal.SIGTERM, handler) is signal.SIG_DFL)
note(signal.getsignal(signal.SIGTERM) is handler)
note(signal.signal(signal.SIGTERM, signal.SIG_IGN) is handler)
note(signal.getsignal(signal.SIGTERM) is signal.SIG_IGN)
