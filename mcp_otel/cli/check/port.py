"""Find out what listens on a port that an export failed to reach. No credentials are sent."""

import socket
import ssl

_WAIT_S = 1.0
# The preface of HTTP/2, and an empty SETTINGS frame.
_HTTP2_OPENING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\x04\0\0\0\0\0"
_HTTP1_OPENING = b"OPTIONS / HTTP/1.1\r\nHost: otlp\r\nConnection: close\r\n\r\n"


def diagnose_port(address: tuple[str, int], *, tls: bool, grpc: bool) -> str | None:
    """Say how the listener differs from what the sender took it for, if it does."""
    host, port = address
    try:
        connection = socket.create_connection(address, 3 * _WAIT_S)  # Windows refuses after 2 s.
    except socket.gaierror:
        return f"the name {host} is unknown here. A container's name works only in its network."
    except ConnectionRefusedError:
        return f"nothing listens on port {port}. Start the collector, or `mcp-otel tail`."
    except OSError as error:
        return f"{host} cannot be reached ({error}). Check the address and any firewall."

    if _speaks_tls(connection, host):
        return None if tls else "the port expects TLS. Start the endpoint with https://."
    if grpc and _reply(address, _HTTP1_OPENING).startswith(b"HTTP/1."):
        return (
            "gRPC was sent to an HTTP port. Use the gRPC port (usually 4317), "
            "or set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf."
        )
    reply = _reply(address, _HTTP2_OPENING)
    if not grpc and reply[3:9] == _HTTP2_OPENING[-6:]:
        return (
            "HTTP was sent to a gRPC port. Use the HTTP port (usually 4318), "
            "or set OTEL_EXPORTER_OTLP_PROTOCOL=grpc."
        )
    return "the port has no TLS. Start the endpoint with http://." if tls and reply else None


def _speaks_tls(connection: socket.socket, host: str) -> bool:
    connection.settimeout(_WAIT_S)
    try:
        with connection:
            ssl.create_default_context().wrap_socket(connection, server_hostname=host).close()
    except ssl.SSLError as error:
        # A certificate that is not trusted, or an alert, came from a TLS server all the same.
        return isinstance(error, ssl.SSLCertVerificationError) or "ALERT" in str(error)
    except OSError:
        return False
    return True


def _reply(address: tuple[str, int], opening: bytes) -> bytes:
    try:
        with socket.create_connection(address, _WAIT_S) as connection:
            connection.sendall(opening)
            return connection.recv(64)
    except OSError:
        return b""
