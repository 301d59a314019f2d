"""The cookbook's receiver hands pickled records to a logger, or straight to a handler."""

import logging
import logging.handlers
import pickle
import socket
import subprocess
import sys

from suite import instrument

STOCK = {"console": ["first from afar", "second from afar"]}

sender = """
import logging.handlers, sys
logging.root.addHandler(logging.handlers.SocketHandler("127.0.0.1", int(sys.argv[1])))
logging.getLogger("remote").warning("first from %s", "afar")
logging.getLogger("remote").warning("second from %s", "afar")
"""

logging.basicConfig()
instrument()
with socket.create_server(("127.0.0.1", 0)) as listener:
    subprocess.run([sys.executable, "-c", sender, str(listener.getsockname()[1])])
    connection, _ = listener.accept()
with connection, connection.makefile("rb") as incoming:
    for taker in (logging.getLogger("remote"), logging.root.handlers[0]):
        size = int.from_bytes(incoming.read(4))
        taker.handle(logging.makeLogRecord(pickle.loads(incoming.read(size))))
