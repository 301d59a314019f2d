"""pytest walks the table of loggers while mcp-otel's threads import modules, which add to it."""

import logging
import threading

from _pytest.logging import catching_logs


def test_a_logger_made_by_another_thread_does_not_break_log_capture():
    importer = threading.Thread(target=logging.getLogger, args=["made.by.an.import"])
    visited = logging.getLogger("visited.by.pytest")

    def let_the_importer_run(_):
        importer.start()
        importer.join(0.2)

    visited.propagate, visited.addHandler = False, let_the_importer_run
    try:
        with catching_logs(logging.NullHandler()):
            importer.join()
    finally:
        visited.propagate = True
        del visited.addHandler

    assert "made.by.an.import" in logging.root.manager.loggerDict
