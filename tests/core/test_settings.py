import pytest

from mcp_otel.core.setting_values import Rate
from mcp_otel.core.settings import Settings, resolve
from mcp_otel.telemetry.export.targets import target


@pytest.mark.parametrize(
    "name, typed, value",
    [
        ("log_level", " WARN\r", "warning"),
        ("log_level", "\ufeffNotice", "notice"),
        ("log_level", "", "info"),
        ("enabled", "Off", False),
        ("capture_content", "YES", "true"),
        ("bridge", "true", "request"),
        ("bridge", "0", "off"),
        ("redact_keys", "SSN, pin,", ("ssn", "pin")),
        ("redact_keys", "ssn;pin", ("ssn", "pin")),
        ("redact_keys", '["ssn", "pin"]', ("ssn", "pin")),
        ("redact_keys", "ssn pin", ("ssn pin", "ssn", "pin")),
        ("sampling_limit", "10 / Minutes", Rate(10, 60)),
        ("sampling_limit", "3/s", Rate(3, 1)),
        ("sampling_limit", "none", None),
        ("stdout_guard", " ALWAYS", "always"),
        ("capture_content", "Errors\r", "errors"),
        ("request_log", "All", "all"),
        ("capture_user", "on", True),
        ("untraced", "ping, tasks/Get", ("ping", "tasks/Get")),
        ("libraries", "HTTPX; sqlite3", ("httpx", "sqlite3")),
        ("history_limit", "1.5 gb", 1_500_000_000),
        ("llm_max_tokens", " 500 ", 500),
    ],
)
def test_values_are_read_as_people_type_them(name, typed, value):
    settings, _, problems = resolve({}, {f"MCP_OTEL_{name.upper()}": typed})
    assert (getattr(settings, name), problems) == (value, [])


def test_the_environment_wins_over_a_keyword():
    settings, sources, _ = resolve(
        {"bridge": "off", "redact": False}, {"MCP_OTEL_BRIDGE": "session"}
    )
    assert settings == Settings(bridge="session", redact=False)
    assert (sources["bridge"], sources["redact"]) == ("environment", "keyword")


def test_a_bad_value_names_the_variable_and_the_choices():
    settings, _, problems = resolve({}, {"MCP_OTEL_LOG_FORMAT": "xml"})
    assert settings == Settings()
    assert problems == [
        "MCP_OTEL_LOG_FORMAT='xml' is not valid, so 'auto' applies. Use one of auto, json, console."
    ]


def test_a_bad_sampling_policy_or_limit_denies():
    environ = {"MCP_OTEL_SAMPLING": "alow", "MCP_OTEL_SAMPLING_LIMIT": "10/ms"}
    settings, _, problems = resolve({"sampling": "allow"}, environ)
    assert (settings.sampling, settings.sampling_limit.events, len(problems)) == ("deny", 0, 2)


@pytest.mark.parametrize(
    "environ, exporters, endpoint",
    [
        ({}, (), None),
        ({"ENDPOINT": " http://c:4318/ \r"}, ("otlp",), "http://c:4318/v1/logs"),
        ({"ENDPOINT": "localhost:4318"}, ("otlp",), "http://localhost:4318/v1/logs"),
        ({"ENDPOINT": "http://c", "LOGS_ENDPOINT": "http://d/x"}, ("otlp",), "http://d/x"),
        ({"TRACES_ENDPOINT": "http://d/x"}, (), None),
        ({"ENDPOINT": "c:4317", "PROTOCOL": "GRPC"}, ("otlp",), "c:4317"),
    ],
)
def test_the_standard_variables_say_where_a_signal_goes(environ, exporters, endpoint):
    found = target("logs", {f"OTEL_EXPORTER_OTLP_{key}": value for key, value in environ.items()})
    assert (found.exporters, found.problems) == (exporters, ())
    assert endpoint in (None, found.endpoint)


def test_a_remote_endpoint_without_a_scheme_is_ambiguous():
    found = target("logs", {"OTEL_EXPORTER_OTLP_ENDPOINT": "collector:4318"})
    assert found.exporters == ()
    assert "must start with http:// or https://" in found.problems[0]
