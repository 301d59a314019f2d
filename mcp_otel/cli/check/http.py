"""The Streamable HTTP transport, for `check`. The user's headers go to one origin only."""

import base64
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from mcp_otel.cli.check.child import MAX_LINE_BYTES, start_thread
from mcp_otel.cli.check.connection import Connection
from mcp_otel.cli.check.parsing import parse_message
from mcp_otel.core.protocol import MODERN
from mcp_otel.proxy.relay.messages import META, JsonObject, as_line, member

_EVENT_STREAM = "text/event-stream"
_MAX_REDIRECTS = 5
_GET_AND_DELETE_TIMEOUT_S = 2
"""How long to wait for the GET stream to open, and for the DELETE that ends the session."""
_NETWORK_ERRORS = (OSError, ValueError, urllib3.exceptions.HTTPError)


class _FatalResponse(Exception):
    """The server answered in a way that ends the check. The message says how."""


class HttpConnection(Connection):
    """A connection to a URL. `explain` turns a network error into a sentence for the user."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        timeout_s: float,
        explain: Callable[[BaseException], str],
    ) -> None:
        super().__init__(timeout_s)
        self.schemas: dict[str, JsonObject] = {}
        """Each tool's input schema, which may mark arguments that are also sent as headers."""
        self._url, self._user_headers, self._explain = url, headers, explain
        self._session: dict[str, str] = {}
        self.denied_with: int | None = None
        """The status with which the server asked for other credentials, if it did."""

    def request(self, method: str, params: JsonObject, *, opted_in: bool = False) -> JsonObject:
        response = super().request(method, params, opted_in=opted_in)
        result = member(response, "result", dict)
        if method == "initialize" and (revision := member(result, "protocolVersion", str)):
            self._session["MCP-Protocol-Version"] = _header_text(revision)
        for tool in member(result, "tools", list):
            self.schemas[member(tool, "name", str)] = member(tool, "inputSchema", dict)
        return response

    def notify(self, method: str) -> None:
        """Send a notification and wait for its POST, so that the next POST cannot overtake it."""
        start_thread(partial(self._post, {"method": method})).join(self._remaining_s())
        if method == "notifications/initialized":
            is_open = threading.Event()
            start_thread(partial(self._listen, is_open))
            is_open.wait(min(_GET_AND_DELETE_TIMEOUT_S, self._remaining_s()))

    def end(self) -> None:
        def delete() -> None:
            with suppress(_FatalResponse, *_NETWORK_ERRORS):
                self._open("DELETE", {}).close()

        if "Mcp-Session-Id" in self._session:
            start_thread(delete).join(_GET_AND_DELETE_TIMEOUT_S)

    def _send(self, message: JsonObject) -> None:
        start_thread(partial(self._post, message))

    def _post(self, message: JsonObject) -> None:
        request_id = message.get("id") if "method" in message else None
        try:
            with self._open("POST", self._routing_headers(message), as_line(message)) as response:
                if session_id := response.headers.get("Mcp-Session-Id"):
                    self._session.setdefault("Mcp-Session-Id", session_id)
                if request_id is not None:
                    self._read_response(response)
            cause = "its answer ended without a JSON-RPC response"
        except _FatalResponse as error:
            cause = str(error)
        except _NETWORK_ERRORS as error:
            cause = "timeout" if self._remaining_s() < 0.01 else self._explain(error)
        if request_id is not None and request_id == self._pending_id:
            self._stop(cause)

    def _read_response(self, response: requests.Response) -> None:
        status, kind = response.status_code, response.headers.get("Content-Type", "").lower()
        if status in (401, 403):
            self.denied_with = status
            raise _FatalResponse(
                f"HTTP {status}. It wants other credentials; give them with --header NAME:VALUE"
            )
        if response.ok and _EVENT_STREAM in kind:
            self._read_events(response)
            return
        body = response.raw.read(MAX_LINE_BYTES + 1, decode_content=True)
        if not response.ok:
            # An HTTP error may carry a JSON-RPC error with a made-up id, or no JSON-RPC at all.
            hint = ". Is this the path, such as /mcp?" if status in (404, 405) else ""
            error = member(parse_message(body), "error", dict)
            self._set_response({"error": error or {"message": f"HTTP {status}{hint}"}})
        elif "html" in kind:
            raise _FatalResponse("a web page answered. Is this the path, such as /mcp?")
        elif body:
            self._receive(body)

    def _listen(self, is_open: threading.Event) -> None:
        """Read the GET stream, on which a server before 2026-07-28 may send logs too."""
        with (
            suppress(_FatalResponse, *_NETWORK_ERRORS),
            self._open("GET", {"Accept": _EVENT_STREAM}) as response,
        ):
            is_open.set()
            if response.ok and _EVENT_STREAM in response.headers.get("Content-Type", "").lower():
                self._read_events(response)
        is_open.set()

    def _read_events(self, response: requests.Response) -> None:
        for data in _events(response):
            if reply := self._receive(data):
                self._send(reply)
            if self._stopped_by:
                return

    def _open(self, verb: str, headers: dict[str, str], body: bytes = b"") -> requests.Response:
        usual = {"Accept": f"application/json, {_EVENT_STREAM}", "Content-Type": "application/json"}
        for _ in range(_MAX_REDIRECTS):
            response = requests.request(
                verb,
                self._url,
                data=body,
                headers={**usual, **self._session, **headers, **self._user_headers},
                # A no-op `auth` keeps requests from replacing the user's header from .netrc.
                auth=None if "@" in urlsplit(self._url).netloc else lambda request: request,
                timeout=self._remaining_s(),
                allow_redirects=False,
                stream=True,
            )
            if not response.is_redirect:
                return response
            response.close()
            self._url = _redirect_target(self._url, response)
        raise _FatalResponse("it redirects in a loop")

    def _routing_headers(self, message: JsonObject) -> dict[str, str]:
        """Return the headers in which 2026-07-28 repeats parts of the body."""
        params = member(message, "params", dict)
        if f"{META}protocolVersion" not in member(params, "_meta", dict):
            return {}
        headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": message["method"]}
        if name := params.get("name"):
            headers["Mcp-Name"] = _header_text(name)
            headers.update(_parameter_headers(self.schemas.get(name), params.get("arguments")))
        return headers


def _redirect_target(url: str, response: requests.Response) -> str:
    """Return the URL to follow, if the redirect keeps the origin and the method, or raise."""
    old, new = urlsplit(url), urlsplit(urljoin(url, response.headers["Location"]))
    is_same_origin = (old.scheme, old.hostname, old.port) == (new.scheme, new.hostname, new.port)
    if is_same_origin and response.status_code in (307, 308):
        return new._replace(netloc=old.netloc).geturl()
    place = f"{new.scheme}://{new.netloc.rpartition('@')[2]}{new.path}"
    raise _FatalResponse(
        f"HTTP {response.status_code}, to {place}. Check that, unless it is a login"
    )


def _parameter_headers(schema: object, value: object) -> Iterator[tuple[str, str]]:
    """Yield a header for each argument that the schema marks with `x-mcp-header`."""
    if isinstance(value, dict):
        for name, inner in member(schema, "properties", dict).items():
            yield from _parameter_headers(inner, value.get(name))
    elif (name := member(schema, "x-mcp-header", str)) and isinstance(value, str | int):
        text = str(value).lower() if isinstance(value, bool) else str(value)
        yield f"Mcp-Param-{name}", _header_text(text)


def _header_text(text: str) -> str:
    """Return text as a header value, in the protocol's base64 form if it is not plain ASCII."""
    if text.isascii() and text.isprintable() and text == text.strip() and text[:2] != "=?":
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="


def _events(response: requests.Response) -> Iterator[bytes]:
    """Yield the data of each `message` event as it arrives. An overlong one ends the stream."""
    data, name = bytearray(), b"message"
    for line in _lines(response):
        field, _, value = line.partition(b":")
        if len(data) + len(line) > MAX_LINE_BYTES:
            yield bytes(data + line)
            return
        if field == b"data":
            data += value.removeprefix(b" ") + b"\n"
        elif field == b"event":
            name = value.strip()
        elif not line:
            if data.strip() and name == b"message":
                yield bytes(data)
            data, name = bytearray(), b"message"


def _lines(response: requests.Response) -> Iterator[bytes]:
    # An unchunked stream is read byte by byte, since a larger read would wait for more data.
    size = None if response.raw.chunked else 1
    line = bytearray()
    for piece in response.iter_content(size):
        *ends, start = piece.split(b"\n")
        for end in ends:
            yield bytes(line + end).removesuffix(b"\r")
            line.clear()
        line += start
        if len(line) > MAX_LINE_BYTES:
            yield bytes(line)
