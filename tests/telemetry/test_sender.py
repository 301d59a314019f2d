"""The one OTLP sender honours the standard options, with either HTTP client and over gRPC."""

import gzip
import ssl
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
import requests
import urllib3
from opentelemetry.instrumentation.utils import is_http_instrumentation_enabled

from mcp_otel.telemetry.export.otlp.options import read_options
from mcp_otel.telemetry.export.otlp.sender import OtlpSender
from tests.cli.test_check_settings import certificate  # noqa: F401
from tests.support.process import environment

BODY = b"\x0a\x00"


@pytest.fixture(autouse=True)
def direct(monkeypatch, tmp_path):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))


@pytest.fixture(params=["urllib3", "requests"])
def either_client(request, tmp_path):
    if request.param == "requests":
        (tmp_path / "netrc").touch()


@contextmanager
def listening(status=200, reply=b"", pem=None):
    """With `pem`, the endpoint speaks TLS and requires that certificate of its clients."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            port = self.client_address[1]
            seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=body, port=port))
            self.send_response(status)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if pem:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem)
            context.load_cert_chain(pem)
            context.verify_mode = ssl.CERT_REQUIRED
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"{'https' if pem else 'http'}://127.0.0.1:{server.server_port}/v1/logs", seen
        server.shutdown()


def send(url, protocol="http/protobuf", times=1, environ=(), **options):
    named = {f"OTEL_EXPORTER_OTLP_{name.upper()}": value for name, value in options.items()}
    with closing(OtlpSender(read_options("logs", url, protocol, named | dict(environ)))) as sender:
        return [sender.send(BODY) for _ in range(times)][-1]


@pytest.mark.parametrize("kind, unpack", [(" GZip", gzip.decompress), ("deflate", zlib.decompress)])
def test_a_signals_own_compression_and_headers_win(either_client, kind, unpack):
    with listening() as (url, seen):
        send(url, compression="none", logs_compression=kind, headers="a=1", logs_headers="b=2")

    (got,) = seen
    assert (unpack(got.body), got.headers["Content-Encoding"]) == (BODY, kind.strip().lower())
    assert (got.headers["a"], got.headers["b"]) == (None, "2")


@pytest.mark.parametrize("reply", [b"", BODY])
def test_the_connection_is_kept(either_client, reply):
    with listening(reply=reply) as (url, seen):
        assert send(url, times=3).is_accepted

    assert [got.port for got in seen] == [seen[0].port] * 3


def test_a_client_certificate_is_presented(either_client, certificate):  # noqa: F811
    with listening(pem=certificate) as (url, _):
        pair = {"client_certificate": certificate, "client_key": certificate}
        assert send(url, certificate=certificate, **pair).is_accepted
        assert not send(url, certificate=certificate).is_accepted
        assert "CERTIFICATE_VERIFY_FAILED" in send(url, **pair).problem
        missing = send(url, certificate="missing.pem")
        assert (missing.is_accepted, missing.is_retryable) == (False, False)


def test_a_client_certificate_is_presented_over_grpc(certificate):  # noqa: F811
    pem = Path(certificate).read_bytes()
    methods = {"Export": grpc.unary_unary_rpc_method_handler(lambda *_: b"")}
    service = "opentelemetry.proto.collector.logs.v1.LogsService"
    handler = grpc.method_handlers_generic_handler(service, methods)
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    mutual = grpc.ssl_server_credentials([(pem, pem)], pem, require_client_auth=True)
    url = f"https://127.0.0.1:{server.add_secure_port('127.0.0.1:0', mutual)}"
    server.start()
    options = {"certificate": certificate, "client_certificate": certificate, "compression": "gzip"}

    assert send(url, "grpc", client_key=certificate, **options).is_accepted
    assert not send(url, "grpc", **options).is_accepted
    server.stop(None)


def test_the_proxy_variables_are_honoured(monkeypatch):
    with listening() as (url, at_endpoint), listening() as (proxy, at_proxy):
        monkeypatch.setenv("HTTP_PROXY", proxy.removesuffix("/v1/logs"))
        send(url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")
        send(url)

    assert [got.path for got in at_proxy + at_endpoint] == [url, "/v1/logs"]


def test_a_password_in_the_address_is_sent():
    with listening() as (url, seen):
        send(url.replace("//", "//me:pw@"))

    assert seen[0].headers["Authorization"] == "Basic bWU6cHc="


def signed_session():
    session = requests.Session()
    session.headers["x-signed"] = "yes"
    return session


def test_a_credential_providers_session_is_used(tmp_path, monkeypatch):
    (info := tmp_path / "signer-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: signer\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        f"[opentelemetry_otlp_credential_provider]\nsigner = {__name__}:signed_session\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with listening() as (url, seen):
        send(url, environ={"OTEL_PYTHON_EXPORTER_OTLP_HTTP_LOGS_CREDENTIAL_PROVIDER": "signer"})

    assert seen[0].headers["x-signed"] == "yes"


def test_a_header_is_never_quoted(either_client):
    with listening(400, b"\x12\x41sesame-sesame is no key") as (url, _):
        assert send(url, headers="key=sesame-sesame").message == "A[REDACTED] is no key"
        assert "sesame" not in str(send(url, headers="key=sesame%0Asesame"))


def test_http_instrumentors_are_told_to_stand_back(either_client, monkeypatch):
    stock, enabled = urllib3.HTTPConnectionPool.urlopen, []

    def urlopen(*args, **kwargs):
        enabled.append(is_http_instrumentation_enabled())
        return stock(*args, **kwargs)

    monkeypatch.setattr(urllib3.HTTPConnectionPool, "urlopen", urlopen)
    with listening() as (url, _):
        send(url)

    assert (enabled, is_http_instrumentation_enabled()) == ([False], True)


@pytest.mark.slow
def test_a_plain_export_does_not_import_requests(collector):
    code = (
        "import sys, mcp_otel; mcp_otel.setup(); mcp_otel.get_logger().info('sent'); "
        "assert mcp_otel.flush(30) and 'requests' not in sys.modules"
    )
    env = environment(OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint, NETRC="missing")
    subprocess.run([sys.executable, "-c", code], env=env, check=True)

    assert [log.body for log in collector.logs] == ["sent"]
