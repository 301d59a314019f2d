"""Identify a request's caller and its conversation."""

import os

from mcp_otel.calls import conversation
from mcp_otel.calls.call import Call
from mcp_otel.core import names
from mcp_otel.core.digests import digest_of
from mcp_otel.core.limits import LabelLimiter
from mcp_otel.core.redact.values import clean_name
from mcp_otel.process import identity, keyed_hash
from mcp_otel.process.host_process import HostProcess
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState
from mcp_otel.telemetry.sizes import json_bytes

MAX_CLIENT_LABELS = 8
_CALLER_BYTES = 6


class _Callers(ProcessState):
    is_per_test = True

    def __init__(self) -> None:
        self.clients = LabelLimiter(MAX_CLIENT_LABELS)
        self.on_stdio = os.urandom(_CALLER_BYTES).hex()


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
        fields[names.CALLER] = digest_of(session, _CALLER_BYTES)
    elif http and (http.auth_client or http.subject):
        if digest := keyed_hash.digest(json_bytes(["principal", http.auth_client, http.subject])):
            fields[names.CALLER] = digest[: 2 * _CALLER_BYTES]
    elif message.transport == "pipe":
        fields[names.CALLER] = callers.on_stdio
        runtime.state(HostProcess).is_client = True
    if claimed := conversation.id_in(message.meta, http.headers if http else None):
        fields[names.CONVERSATION] = claimed
    if http and http.auth_client:
        fields[names.AUTH_CLIENT] = clean_name(http.auth_client)
    if http and http.subject and server.settings.capture_user:
        fields[names.USER] = clean_name(http.subject)
