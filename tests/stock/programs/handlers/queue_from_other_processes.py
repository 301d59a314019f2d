"""Workers send their records to the parent's listener, which prints each once."""

import logging
import logging.handlers
import multiprocessing

from suite import instrument

STOCK = {"console": ["from a spawn worker", "from a fork worker"]}


def work(records, method):
    logging.root.handlers = [logging.handlers.QueueHandler(records)]
    logging.warning("from a %s worker", method)


if __name__ == "__main__":
    instrument()
    records = multiprocessing.get_context("spawn").Queue()
    listener = logging.handlers.QueueListener(records, logging.StreamHandler())
    listener.start()
    for method in ("spawn", "fork"):
        worker = multiprocessing.get_context(method).Process(target=work, args=[records, method])
        worker.start()
        worker.join()
    listener.stop()
