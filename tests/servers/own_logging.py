"""A server whose one tool sets up logging as an application might, and then logs."""

import asyncio
import logging
import logging.config
import logging.handlers
import queue
import re
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer

import mcp_otel

server = mcp_otel.instrument(MCPServer("own-logging", log_level="DEBUG"))
SECRET, HIDDEN = "password=hunter2hunter2", "lic-48151623"
app = logging.getLogger("app")


def mask(text):
    return re.sub(r"lic-\d+", "****", text)


class Intercept(logging.Handler):
    def emit(self, record):
        from loguru import logger

        logger.opt(depth=6, exception=record.exc_info).log(record.levelname, record.getMessage())


class Propagate(logging.Handler):
    def emit(self, record):
        logging.getLogger(record.name).handle(record)


class Printing(logging.Handler):
    def emit(self, record):
        print(mask(self.format(record)), file=sys.stderr)


class MaskingStream:
    def write(self, text):
        return sys.stderr.write(mask(text))

    def flush(self):
        pass


class OwnLogger:
    def warning(self, line=None, **event):
        print(mask(line or str(event)), file=sys.stderr)
        return "printed"

    error = exception = warning

    def info(self, line):
        pass


def own_class(s, *processors):
    return s.wrap_logger(OwnLogger(), processors, wrapper_class=s.make_filtering_bound_logger(0))


async def coroutine_sink(line):
    sys.stderr.write("app: ")
    await asyncio.sleep(0)
    sys.stderr.write(mask(line))


def print_after_the_handler(text):
    class Deferring(logging.Handler):
        def emit(self, record):
            asyncio.get_running_loop().call_soon(lambda: print(text, file=sys.stderr))

    stdlib(Deferring()).info("deferred")
    return asyncio.sleep(0.01)


def rich_subclass():
    from rich.console import Console
    from rich.logging import RichHandler

    class Own(RichHandler):
        def emit(self, record):
            super().emit(record)

    return Own(console=Console(stderr=True, width=60))


def stdlib(*handlers, level="INFO"):
    logging.basicConfig(level=level, handlers=handlers, force=True)
    return app


def relayed(handler):
    lines = queue.Queue()
    logging.handlers.QueueListener(lines, handler).start()

    class Waiting(logging.handlers.QueueHandler):
        def enqueue(self, record):
            super().enqueue(record)
            lines.join()

    return stdlib(Waiting(lines))


def loguru(*sinks, **options):
    from loguru import logger

    logger.remove()
    for sink in sinks:
        logger.add(sink, **options)
    return logger


def structured(factory="PrintLoggerFactory", *processors, last=None, file=sys.stderr, **options):
    import structlog

    structlog.reset_defaults()
    is_stdlib = factory == "stdlib"
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            *processors,
            last or structlog.processors.JSONRenderer(),
        ],
        logger_factory=(
            structlog.stdlib.LoggerFactory() if is_stdlib else getattr(structlog, factory)(file)
        ),
        **options,
    )
    return structlog.get_logger("app")


def processor_formatter(s):
    console = logging.StreamHandler()
    console.setFormatter(s.stdlib.ProcessorFormatter(s.processors.JSONRenderer()))
    stdlib(console)
    last = s.stdlib.ProcessorFormatter.wrap_for_formatter
    return structured("stdlib", s.processors.format_exc_info, last=last)


def drop(*_):
    raise sys.modules["structlog"].DropEvent


def masking(_logger, _method, event):
    return {key: mask(value) if isinstance(value, str) else value for key, value in event.items()}


def masking_filter(record):
    record.update(message=mask(record["message"]))
    return True


def masking_format(record):
    record["extra"]["masked"] = mask(record["message"])
    return "{extra[masked]}\n"


def library_line(text):
    path = Path(logging.__file__).parent / "site-packages" / "driver" / "core.py"
    driver = logging.getLogger("driver")
    driver.handle(driver.makeRecord("driver", logging.DEBUG, str(path), 1, text, (), None))


def fail(log, text):
    local = "a local variable's value"
    try:
        len(local) / 0
    except ZeroDivisionError:
        (log.bind(row=7) if hasattr(log, "bind") else log).exception(f"{text} {SECRET}")


@server.tool()
async def run(code: str, text: str, ctx: Context) -> str:
    import structlog

    stdlib(logging.StreamHandler()) if text != "constructor" else None
    app.setLevel(logging.NOTSET)
    result = eval(code, globals() | {"s": structlog, "text": text, "ctx": ctx})
    if hasattr(result, "__await__"):
        await result
    if "loguru" in sys.modules:
        await sys.modules["loguru"].logger.complete()
    return str("loguru" in sys.modules)


server.run()
