import datetime
import re
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from mcp_otel.cli.check.configuration import show_sdks
from mcp_otel.cli.check.report import CheckReport
from mcp_otel.core.redact.redactor import Redactor
from mcp_otel.sdks import registry
from tests.cli.commands import refusing_endpoint, run
from tests.support.collector import Collector

pytestmark = pytest.mark.slow


@pytest.fixture
def receiver():
    with Collector() as collector:
        yield collector


@pytest.fixture
def certificate(tmp_path):
    """One file with a self-signed certificate for 127.0.0.1, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    (path := tmp_path / "certificate.pem").write_bytes(signed.public_bytes(pem) + private)
    return str(path)


@pytest.fixture
def website():
    servers = []

    def start(status, headers, certificate=None, answer=None):
        """`answer` may give another status and a body, from the path and the request's body."""

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                sent = self.rfile.read(int(self.headers["Content-Length"]))
                special = answer and answer(self.path, sent)
                self.send_response(special[0] if special else status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(special[1] if special else b"")

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def check(endpoint, **options):
    variables = {f"OTEL_EXPORTER_OTLP_{name.upper()}": value for name, value in options.items()}
    return run("check", OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, **variables)


def row(done, name):
    return re.search(rf"^  {name} +(.*?)  +(\w+)$", done.stdout, re.MULTILINE).groups()


def assert_accepted(done):
    assert re.findall(r"ok    (\w+) are accepted", done.stdout) == ["traces", "logs", "metrics"]
    assert done.returncode == 0


def assert_refused(done, cause):
    refusals = re.findall(r"FAIL  \w+ are not accepted at .*", done.stdout)
    assert [cause in refusal for refusal in refusals] == [True] * 3, done.stdout
    assert done.returncode == 1


def test_each_setting_is_shown_with_its_source():
    done = run("check", MCP_OTEL_LOG_LEVEL=" WARN ", OTEL_SERVICE_NAME="shop\x1b[2J")

    assert row(done, "MCP_OTEL_LOG_LEVEL") == ("warning", "environment")
    assert row(done, "MCP_OTEL_BRIDGE") == ("request", "default")
    assert row(done, "OTEL_SERVICE_NAME") == (r"shop\x1b[2J", "environment")
    assert row(done, "OTEL_EXPORTER_OTLP_PROTOCOL") == ("http/protobuf", "default")
    assert re.search(rf"^  mcp +{re.escape(version('mcp'))}$", done.stdout, re.MULTILINE)
    assert "nothing is exported" in done.stdout
    assert done.returncode == 0


def test_a_bad_value_fails_and_a_misspelt_name_is_pointed_out():
    done = run("check", MCP_OTEL_BRIDGE="loud", MCP_OTEL_LOGLEVEL="debug")

    assert "FAIL  MCP_OTEL_BRIDGE='loud' is not valid" in done.stdout
    assert "has no effect. The nearest is MCP_OTEL_LOG_LEVEL." in done.stdout
    assert done.returncode == 1


def test_a_bad_standard_value_fails_and_a_near_miss_is_noted():
    done = run(
        "check", OTEL_ATTRIBUTE_COUNT_LIMIT="ten", OTEL_SERVICE_NME="a", OTEL_SEMCONV_OPT_IN="b"
    )

    assert "FAIL  OTEL_ATTRIBUTE_COUNT_LIMIT='ten' is not valid" in done.stdout
    assert "The nearest is OTEL_SERVICE_NAME." in done.stdout
    assert (done.stdout.count("The nearest"), done.returncode) == (1, 1)


@pytest.mark.parametrize("pattern", ["sesame[-]5", "(sesame"])
def test_secrets_are_masked_even_with_redaction_off(receiver, pattern):
    done = run(
        "check",
        MCP_OTEL_REDACT="off",
        MCP_OTEL_REDACT_PATTERN=pattern,
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.endpoint.replace("//", "//sesame1@"),
        OTEL_EXPORTER_OTLP_LOGS_ENDPOINT=f"{receiver.endpoint}/v1/logs?team=sesame2",
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{receiver.endpoint}/v1/traces?team=a@sesame7",
        OTEL_EXPORTER_OTLP_METRICS_PROTOCOL="grpc",
        OTEL_EXPORTER_OTLP_HEADERS="x-team=sesame3",
        OTEL_EXPORTER_OTLP_LOGS_HEADERS="Authorization: Bearer sesame4",
        OTEL_RESOURCE_ATTRIBUTES="region=north,db.password=sesame6",
    )

    assert "sesame" not in done.stdout + done.stderr
    assert "region=north" in done.stdout
    assert "OTEL_EXPORTER_OTLP_LOGS_HEADERS has an entry that is not name=value" in done.stdout


def test_an_http_endpoint_gets_the_headers_and_one_point_of_zero(receiver):
    assert_accepted(
        check(
            f" {receiver.endpoint}/ ",
            headers="X-Team=a%20b",
            metrics_temporality_preference="delta",
        )
    )
    assert [headers["x-team"] for headers in receiver.headers] == ["a b"] * 3
    assert receiver.spans + receiver.logs == []
    assert [(p.name, p.value, p.delta) for p in receiver.points] == [("mcp_otel.check", 0, True)]


@pytest.mark.parametrize("said", [b"invalid temporality and type combination", b"no"])
def test_a_backend_that_refuses_deltas_is_named_with_the_mend(website, said):
    endpoint = website(200, {}, answer=lambda _, sent: b"mcp_otel.check" in sent and (500, said))

    done = check(endpoint, metrics_temporality_preference=" Delta")

    assert re.search(r"FAIL  metrics .*HTTP 500.*refuse delta.*unset OTEL_", done.stdout)
    assert "1 problem found" in done.stdout
    assert_accepted(check(endpoint))


def test_a_partial_rejection_fails_and_a_mere_warning_does_not(website):
    def answering(count):
        partial = {"rejected_spans": count, "error_message": "too old"}
        body = ExportTraceServiceResponse(partial_success=partial).SerializeToString()
        return website(200, {}, answer=lambda *_: (200, body))

    assert_refused(check(answering(2)), "it rejected 2: too old")
    assert_accepted(check(answering(0)))


def test_a_redirect_is_followed_without_the_credentials(website, receiver):
    moved = website(307, {"Location": f"{receiver.endpoint}/v1/metrics"})

    assert_accepted(check(moved.replace("//", "//me:pw@"), headers="x-team=a"))
    assert [(got["x-team"], got["Authorization"]) for got in receiver.headers] == [(None, None)] * 3
    receiver.status = 401
    assert_refused(check(moved, headers="x-team=a"), "Credentials do not follow")


def test_a_short_retry_after_is_waited_out(website):
    first_seen = {}

    def answer(path, _):
        is_early = time.monotonic() - first_seen.setdefault(path, time.monotonic()) < 0.9
        return is_early and (429, b"")

    assert_accepted(check(website(200, {"Retry-After": "1"}, answer=answer)))


def test_the_new_settings_are_shown_as_typed_and_judged_together(tmp_path):
    given = {
        "MCP_OTEL_SAMPLING": "fallback",
        "MCP_OTEL_LLM_MAX_TOKENS": "1000",
        "MCP_OTEL_LLM_BUDGET": "0.5/day",
        "MCP_OTEL_HISTORY_LIMIT": "2GB",
        "MCP_OTEL_ROOTS": "here=.,gone=missing",
    }

    done = run("check", cwd=tmp_path, **given)

    assert {name: row(done, name)[0] for name in given} == given
    assert "MCP_OTEL_SAMPLING=fallback needs a model" in done.stdout
    assert re.findall("the root '(.*)' in", done.stdout) == ["gone"]


def test_a_standard_variable_that_has_no_effect_is_named():
    done = run("check", OTEL_CONFIG_FILE="otel.yaml")

    assert "note  OTEL_CONFIG_FILE has no effect on mcp-otel" in done.stdout


def test_a_grpc_endpoint_is_accepted(receiver):
    assert_accepted(check(receiver.grpc_endpoint(), protocol=" GRPC "))


@pytest.mark.parametrize("name, value", [("MCP_OTEL_ENABLED", "no"), ("OTEL_SDK_DISABLED", "true")])
def test_nothing_is_sent_when_export_is_switched_off(receiver, name, value):
    done = run("check", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.endpoint, **{name: value})

    assert f"note  {name} is" in done.stdout
    assert receiver.headers == []


def test_each_signal_is_judged_by_its_own_variables(receiver):
    with refusing_endpoint() as dead:
        done = run(
            "check",
            OTEL_EXPORTER_OTLP_ENDPOINT=receiver.endpoint,
            OTEL_EXPORTER_OTLP_LOGS_ENDPOINT=dead,
            OTEL_METRICS_EXPORTER="none",
        )

    assert re.findall(r"(\w+) +(traces|logs|metrics) are", done.stdout) == [
        ("ok", "traces"),
        ("FAIL", "logs"),
        ("note", "metrics"),
    ]


def test_http_sent_to_the_grpc_port_is_named(receiver):
    assert_refused(check(receiver.grpc_endpoint()), "HTTP was sent to a gRPC port")


def test_grpc_sent_to_the_http_port_is_named(receiver):
    assert_refused(check(receiver.endpoint, protocol="grpc"), "gRPC was sent to an HTTP port")


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_a_closed_port_is_named(protocol):
    with refusing_endpoint() as dead:
        assert_refused(check(dead, protocol=protocol), "nothing listens on port")


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_a_silent_endpoint_gets_a_verdict(protocol):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        done = check(f"http://127.0.0.1:{silent.getsockname()[1]}", protocol=protocol)

    assert_refused(done, "no answer within")


@pytest.mark.parametrize(
    "status, headers, path, cause",
    [
        (401, {}, "", "It wants other credentials"),
        (503, {}, "", "It is overloaded"),
        (429, {"Retry-After": "30"}, "", "It asks senders to wait 30 s"),
        (404, {}, "", "_EXPORTER=none"),
        (404, {}, "/v1/traces", "so leave it out there"),
        (302, {"Location": "/login"}, "", "HTTP 302, to /login"),
        (200, {"Content-Type": "text/html"}, "", "a web page answered"),
    ],
)
def test_an_http_answer_is_given_its_likely_cause(website, status, headers, path, cause):
    assert_refused(check(website(status, headers) + path), cause)


def test_tls_mistakes_are_told_apart(website, certificate):
    secure, plain = website(200, {}, certificate), website(200, {})

    assert_accepted(check(secure, certificate=certificate))
    assert_refused(check(secure), "its certificate is not trusted")
    assert_refused(check(secure, protocol="grpc"), "its certificate is not trusted")
    assert_refused(check(secure, certificate="missing.pem"), "must name a file that can be read")
    assert_refused(check(secure.replace("https", "http")), "the port expects TLS")
    assert_refused(check(plain.replace("http", "https")), "the port has no TLS")


def test_a_dead_proxy_is_named(receiver):
    with refusing_endpoint() as proxy:
        done = run("check", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.endpoint, http_proxy=proxy)

    assert_refused(done, "A proxy is in the way")


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
@pytest.mark.parametrize("endpoint", ["http://127.0.0.1:port", "http://[::1"])
def test_a_malformed_address_gets_a_sentence(endpoint, protocol):
    assert_refused(check(endpoint, protocol=protocol), "malformed")


def test_an_sdk_is_listed_once_it_has_an_adapter(tmp_path, monkeypatch, capsys):
    (tmp_path / "anyio.py").touch()  # Any installed package can stand for a new SDK.
    monkeypatch.setattr(registry.servers, "__path__", [str(tmp_path)])
    monkeypatch.setattr(registry, "packages", registry.packages.__wrapped__)

    show_sdks(CheckReport(Redactor()))

    assert re.search(rf"anyio +{version('anyio')}", capsys.readouterr().out)
