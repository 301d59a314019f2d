"""The two HTTP clients that can post an export. Neither retries, or follows a redirect.

urllib3 takes about half the memory and import time of requests. So requests is loaded only for
what urllib3 does not read: a credential provider's session, the proxy variables, `.netrc`, and a
password in the address.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import getproxies

import urllib3

from mcp_otel.telemetry.export.otlp.options import SenderOptions

_MAX_BODY_BYTES = 2**16


class Response(NamedTuple):
    """An HTTP response, with the beginning of its body."""

    status: int
    headers: Mapping[str, str]
    body: bytes


class Urllib3Client:
    """Posts straight to the endpoint. It trusts the same authorities as requests."""

    def __init__(self, options: SenderOptions) -> None:
        self._timeout_s = options.timeout_s
        tls: dict[str, Any] = {}
        if options.uses_tls:
            import certifi

            bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
            trusted = options.certificate or bundle or certifi.where()
            tls["ca_cert_dir" if Path(trusted).is_dir() else "ca_certs"] = trusted
            if options.client_certificate:
                tls["cert_file"] = options.client_certificate
                tls["key_file"] = options.client_key or None
        self._pools = urllib3.PoolManager(**tls)

    def post(self, url: str, body: bytes, headers: Mapping[str, str]) -> Response:
        """Make one request."""
        response = self._pools.request(
            "POST",
            url,
            body=body,
            headers=headers,
            timeout=self._timeout_s,
            retries=False,
            redirect=False,
            preload_content=False,
        )
        content = response.read(_MAX_BODY_BYTES)
        response.close()  # A response that was read to its end has already freed its connection.
        response.release_conn()
        return Response(response.status, response.headers, content)

    def close(self) -> None:
        """Close the connections."""
        self._pools.clear()


class RequestsClient:
    """Posts through a `requests.Session`."""

    def __init__(self, options: SenderOptions) -> None:
        import requests

        self._options = options
        has_provider = options.credential_provider
        self._session = options.load_credentials() if has_provider else requests.Session()

    def post(self, url: str, body: bytes, headers: Mapping[str, str]) -> Response:
        """Make one request."""
        options = self._options
        pair = options.client_certificate, options.client_key
        with self._session.request(
            "POST",
            url,
            data=body,
            headers=dict(headers),
            timeout=options.timeout_s,
            verify=options.certificate or None,
            cert=pair if all(pair) else options.client_certificate or None,
            allow_redirects=False,
            stream=True,
        ) as response:
            content = b""
            for chunk in response.iter_content(_MAX_BODY_BYTES):
                if len(content := content + chunk) >= _MAX_BODY_BYTES:
                    break
            return Response(response.status_code, response.headers, content)

    def close(self) -> None:
        """Close the connections."""
        self._session.close()


def open_client(options: SenderOptions) -> Urllib3Client | RequestsClient:
    """Return the lightest client that honours the options and the environment."""
    has_proxy = getproxies().keys() & {"http", "https", "all"}
    netrc_files = (os.environ.get("NETRC", "~/.netrc"), "~/_netrc")
    has_netrc = any(map(os.path.exists, map(os.path.expanduser, netrc_files)))
    has_password = "@" in options.endpoint
    if options.credential_provider or has_proxy or has_netrc or has_password:
        return RequestsClient(options)
    return Urllib3Client(options)
