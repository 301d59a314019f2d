"""Identify a request's caller, and count the tool calls that repeat that caller's last one."""

import os
from hashlib import blake2b

from mcp_otel.calls.call import Call
from mcp_otel.core import names
from mcp_otel.core.limits import LabelLimiter
from mcp_otel.core.redact.values import clean_name
from mcp_otel.process import identity, keyed_hash
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry.sizes import json_bytes

MAX_CALLERS = 4096
MAX_CLIENT_LABELS = 8
_CALLER_BYTES = 6


class _Callers(ProcessState):
    is_per_test = True

    def __init__(self) -> None:
        self.clients = LabelLimiter(MAX_CLIENT_LABELS)
        self.on_stdio = os.urandom(_CALLER_BYTES).hex()
        self.last_calls: dict[tuple[str, str], tuple[int, int]] = {}
        """By server and caller, least recent first: a digest of the call, and how many in a row."""


def identify(call: Call) -> None:
    """Give a request its server's and its client's labels, and the fields of all its records."""
    message, server, callers = call.message, call.server, runtime.state(_Callers)
    if not server.label:
        identity.label(server)
    client = names.UNKNOWN
    if message.client_name:
        call.client_name = clean_name(message.client_name)
        client = callers.clients.admit(call.client_name)
    call.peer = server.label, client, message.protocol

    fields = call.log_fields = {names.SERVER: server.label}
    http = message.http
    if message.session_id:
        # A session's id is random and is on the span anyway, so its hash needs no key.
        session = json_bytes(["session", message.session_id[:256]])
        fields[names.CALLER] = blake2b(session, digest_size=_CALLER_BYTES).hexdigest()
    elif http and (http.auth_client or http.subject):
        if digest := keyed_hash.digest(json_bytes(["principal", http.auth_client, http.subject])):
            fields[names.CALLER] = digest[: 2 * _CALLER_BYTES]
    elif message.transport == "pipe":
        fields[names.CALLER] = callers.on_stdio
    if http and http.auth_client:
        fields[names.AUTH_CLIENT] = clean_name(http.auth_client)
    if http and http.subject and server.settings.capture_user:
        fields[names.USER] = clean_name(http.subject)


def calls_in_a_row(call: Call) -> int:
    """Count a tool call: how many the caller has now made with this tool and these arguments."""
    if not (caller := call.log_fields.get(names.CALLER)):
        return 1
    params, last_calls = call.message.params, runtime.state(_Callers).last_calls
    digest = hash(json_bytes([params.get("name"), params.get("arguments") or {}], sorts=True))
    key = call.server.label, caller
    last_digest, count = last_calls.pop(key, (None, 0))
    count = count + 1 if digest == last_digest else 1
    last_calls[key] = digest, count
    if len(last_calls) > MAX_CALLERS:
        del last_calls[next(iter(last_calls))]
    return count
