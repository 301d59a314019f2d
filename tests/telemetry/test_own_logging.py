"""What the application's own logging shows is written once, masked, in its request's trace."""

import sys
from types import SimpleNamespace

import pytest

from tests.support.collector import Collector
from tests.support.process import SERVERS, StdioHost

CONSOLE = "logging.StreamHandler()"
DEBUG = {
    "constructor": "app.debug(text)",
    "basic_config": f"stdlib({CONSOLE}, level='DEBUG').debug(text)",
    "one_logger": "app.setLevel('DEBUG'), app.debug(text)",
    "no_handler": "logging.root.handlers.clear(), app.setLevel('DEBUG'), app.debug(text)",
    "dict_config": "logging.config.dictConfig({'version': 1, 'incremental': True,"
    " 'root': {'level': 'DEBUG'}}), app.debug(text)",
    "context": f"stdlib({CONSOLE}, level='DEBUG') and ctx.debug(text)",
    "get_logger": f"stdlib({CONSOLE}, level='DEBUG'), mcp_otel.get_logger('app').debug(text)",
    "unconfigured_structlog": "s.get_logger().debug(text)",
    "late_loguru": "__import__('loguru').logger.debug(text)",
}
WITH_FIELDS = {
    "loguru_stream": "loguru(sys.stderr, diagnose=True)",
    "loguru_two_consoles": "loguru(sys.stderr, sys.stdout)",
    "loguru_enqueue": "loguru(sys.stderr, enqueue=True)",
    "loguru_serialize": "loguru(sys.stderr, serialize=True)",
    "loguru_colours": "loguru(sys.stderr, colorize=True)",
    "loguru_device": "loguru('/dev/stderr')",
    "loguru_bound_write": "loguru(sys.stderr.write)",
    "loguru_propagates": "loguru(Propagate(), format='{message}')",
    "loguru_propagates_too": "loguru(sys.stderr, Propagate())",
    "loguru_handler": f"loguru({CONSOLE})",
    "loguru_queued_handler": f"loguru({CONSOLE}, enqueue=True)",
    "loguru_function": "loguru(lambda line: print(line, file=sys.stderr))",
    "loguru_queued_function": "loguru(lambda line: sys.stderr.write(line), enqueue=True)",
    "loguru_propagates_to_a_queue": f"relayed({CONSOLE}) and loguru(Propagate())",
    "loguru_coroutine": "loguru(coroutine_sink)",
    "loguru_coroutine_too": "loguru(sys.stderr, coroutine_sink)",
    "logger_class": "own_class(s, s.processors.format_exc_info, s.processors.JSONRenderer())",
    "print_logger": "structured()",
    "write_logger": "structured('WriteLoggerFactory', s.processors.format_exc_info)",
    "bytes_logger": "structured('BytesLoggerFactory', s.processors.format_exc_info,"
    " file=sys.stderr.buffer, last=s.processors.JSONRenderer(__import__('orjson').dumps))",
    "console_renderer": "structured(last=s.dev.ConsoleRenderer(), file=None)",
    "dict_tracebacks": "structured('PrintLoggerFactory', s.processors.dict_tracebacks)",
    "renamed_event": "structured('PrintLoggerFactory', s.processors.EventRenamer('message'))",
    "cached_logger": "structured(cache_logger_on_first_use=True)",
    "stdlib_backed": "structured('stdlib', s.processors.format_exc_info)",
    "stdlib_wrapper": "structured('stdlib', wrapper_class=s.stdlib.BoundLogger)",
    "processor_formatter": "processor_formatter(s)",
}
FAILURES = WITH_FIELDS | {
    "loguru_intercepts": "loguru(sys.stderr) and stdlib(Intercept())",
    "loguru_intercepts_too": f"loguru(sys.stderr) and stdlib(Intercept(), {CONSOLE})",
    "printing_handler": "stdlib(Printing())",
    "rich_subclass": "stdlib(rich_subclass())",
    "wrapped_stream": "stdlib(logging.StreamHandler(MaskingStream()))",
}
MASKED = {
    "own_emit": "stdlib(Printing())",
    "own_emit_relayed": "relayed(Printing())",
    "own_processor": "structured('PrintLoggerFactory', masking)",
    "own_renderer": "structured(last=lambda _, __, event: mask(event['event']))",
    "own_stream": "structured('WriteLoggerFactory', file=MaskingStream())",
    "own_patcher": "loguru(sys.stderr).patch(lambda r: r.update(message=mask(r['message'])))",
    "own_sink": "loguru(lambda line: sys.stderr.write(mask(line)))",
    "own_coroutine": "loguru(coroutine_sink)",
    "own_class": "own_class(s, s.processors.JSONRenderer())",
    "own_class_with_keywords": "own_class(s, s.processors.add_log_level)",
    "own_format": "loguru(sys.stderr, format=masking_format)",
    "own_filter": "loguru(sys.stderr, filter=masking_filter)",
}
HIDDEN = {
    "not_asked": "app.debug(text), mcp_otel.get_logger('app').debug(text)",
    "sink_level": "loguru(sys.stderr, level='ERROR').warning(text)",
    "sink_filter": "loguru(sys.stderr, filter=lambda _: False).error(text)",
    "file_sink": "loguru('app.log').error(text)",
    "silent_function": "loguru(lambda _: None).error(text)",
    "disabled": "(l := loguru(sys.stderr)).disable(''), l.error(text), l.enable('')",
    "intercepted_level": "loguru(sys.stderr, level='ERROR'), stdlib(Intercept()).warning(text)",
    "intercepted_file": "loguru('app.log'), stdlib(Intercept()).error(text)",
    "filtering": "structured(wrapper_class=s.make_filtering_bound_logger(30)).info(text)",
    "dropping": "structured('PrintLoggerFactory', drop).error(text)",
    "structlog_file": "structured(file=open('app.log', 'a')).error(text)",
    "silent_class": "own_class(s, s.processors.JSONRenderer()).info(text)",
    "dropped_before_class": "own_class(s, drop).error(text)",
    "stdlib_level": "structured('stdlib').debug(text)",
}
LOCAL = {
    "http_client": f"stdlib({CONSOLE}, level='DEBUG'), logging.getLogger('httpcore').debug(text)",
    "any_library": f"stdlib({CONSOLE}, level='DEBUG'), library_line(text)",
    "intercepted_library": "loguru(sys.stderr), stdlib(Intercept(), level=0), library_line(text)",
}
CASES = (
    DEBUG
    | {name: f"fail({log}, text)" for name, log in FAILURES.items()}
    | {name: f"{log}.warning(f'{{text}} {{HIDDEN}}')" for name, log in MASKED.items()}
    | {"argument": f"{MASKED['own_filter']}.warning(text + ' {{key}}', key=HIDDEN)"}
    | {"returned": "own_class(s, s.processors.JSONRenderer()).warning(text).upper()"}
    | {"printed_later": "print_after_the_handler(text)"}
    | HIDDEN
    | LOCAL
)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    command, folder = [sys.executable, SERVERS / "own_logging.py"], tmp_path_factory.mktemp("logs")
    with Collector() as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint}
        with StdioHost(command, env, cwd=folder) as host:
            results = {
                name: host.call("run", code=code, text=_marker(name)).message["result"]
                for name, code in CASES.items()
            }
    return SimpleNamespace(host=host, collector=collector, results=results)


def _marker(name):
    return name if name == "constructor" else f"<{name}>"


def _seen(served, name):
    assert not served.results[name].get("isError"), served.host.stderr[-3000:]
    lines = [line for line in served.host.lines if _marker(name) in line]
    return lines, [log for log in served.collector.logs if _marker(name) in str(log.body)]


def _the_record(served, name):
    (line,), (record,) = _seen(served, name)
    calls = [span.trace_id for span in served.collector.named("tools/call run")]
    assert record.trace_id == calls[list(CASES).index(name)]
    assert record.trace_id in line
    return record


@pytest.mark.parametrize("name", DEBUG)
def test_a_debug_level_that_the_application_asks_for_is_honoured(served, name):
    assert _the_record(served, name).level == "debug"


@pytest.mark.parametrize("name", FAILURES)
def test_a_line_has_its_level_fields_and_exception(served, name):
    record = _the_record(served, name)

    assert (record.level, record.body) == ("error", f"<{name}> password=[REDACTED]")
    assert record.attributes["exception.type"] == "ZeroDivisionError"
    assert record.attributes["exception.message"] == "division by zero"
    assert record.attributes.get("row") == (7 if name in WITH_FIELDS else None)


@pytest.mark.parametrize("name", [*MASKED, "argument"])
def test_what_the_application_masks_stays_masked(served, name):
    assert _the_record(served, name).body.count(f"<{name}> ****") == 1


@pytest.mark.parametrize("name", HIDDEN)
def test_what_the_application_hides_stays_hidden(served, name):
    assert _seen(served, name) == ([], [])


@pytest.mark.parametrize("name", LOCAL)
def test_a_librarys_debug_line_is_shown_and_not_exported(served, name):
    lines, records = _seen(served, name)

    assert (len(lines), records) == (1, [])


def test_a_logger_class_still_returns_its_value(served):
    assert _the_record(served, "returned").level == "warning"


def test_a_callback_that_outlives_a_handler_still_prints(served):
    assert _seen(served, "printed_later") == (["<printed_later>"], [])


@pytest.mark.parametrize("text", ["hunter2", "lic-4815", "a local variable's value"])
def test_no_secret_and_no_local_variable_gets_out(served, text):
    assert text not in served.host.stderr
    assert text.encode() not in served.collector.raw


def test_loguru_is_not_imported_until_the_application_imports_it(served):
    assert served.results["unconfigured_structlog"]["content"][0]["text"] == "False"
