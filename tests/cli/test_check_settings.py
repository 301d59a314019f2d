import datetime
import re
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.cli.commands import refusing_endpoint, run
from tests.support.collector import Collector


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

    def start(status, headers, certificate=None):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()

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


def test_an_http_endpoint_gets_the_headers_and_no_data(receiver):
    assert_accepted(check(f" {receiver.endpoint}/ ", headers="X-Team=a%20b"))
    assert [headers["x-team"] for headers in receiver.headers] == ["a b"] * 3
    assert receiver.spans + receiver.logs + receiver.points == []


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
