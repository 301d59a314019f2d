"""Send varied traffic from stdio servers and an HTTP one, so that every panel has data."""

import asyncio
import math
import os
import secrets
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO

from mcp.types import (
    CreateMessageRequestParams,
    CreateMessageResult,
    ErrorData,
    ListRootsResult,
    Root,
)

from mcp_otel.cli.check.probe import probe
from mcp_otel.cli.demo.background import running
from mcp_otel.cli.demo.client import connect, fake_model, server_stderr
from mcp_otel.cli.demo.environment import ENDPOINT
from mcp_otel.cli.demo.provider import fake_provider
from mcp_otel.cli.demo.workload import (
    PROMPT_INJECTION_REVIEW,
    Request,
    deployment,
    send_requests,
    tool,
)
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.text import counted, one_line
from mcp_otel.telemetry.export.targets import SIGNALS, masked_url, target

_ROUND_S = 20
_USER_DECLINED = -1
_PRIVATE_REVIEW = "It is between me and the shop."

_COMMON_REQUESTS = [tool("find_order", order_id=7), tool("find_order", order_id=8)] * 3
_NEW_HOST_REQUESTS: list[Request] = [
    *_COMMON_REQUESTS,
    tool("refund", order_id=8),
    tool("refund", order_id=9, in_conversation=True),
    tool("pay", tenant="acme", cents=1999, in_conversation=True),
    tool("pay", tenant="globex", cents=450),
    tool("check_stock", item="kettle", in_conversation=True),
    tool("sales_report"),
    tool("print_label", order_id=8),
    tool("summarize", review="It works.", withContext=True),  # The SDK ignores the unknown name.
    tool("find_order", orderId=7),
    tool("summarize", review="It came late. It works."),
    tool("translate", text="Thank you", provider="openai", model="gpt-4o-mini"),
    tool("translate", text="Thank you", provider="demo", model="demo-unpriced"),
    lambda client: client.read_resource("shop://opening-hours"),
    lambda client: client.get_prompt("apology", {"order_id": "7"}),
]
_OLD_HOST_REQUESTS: list[Request] = [
    *_COMMON_REQUESTS,
    tool("refund", order_id=8),
    tool("no_such_tool"),
    tool("find_order", order_id="the last one"),
    tool("summarize", review="Too small. Nice colour.", with_context=True),
    tool("summarize", review=PROMPT_INJECTION_REVIEW),
    tool("summarize", review=_PRIVATE_REVIEW),
    tool("export_folders"),
    lambda client: client.send_ping(),
]
_PROVIDER_REQUESTS = [
    tool("summarize", review="It came late. It works."),
    tool("rewrite_catalogue"),
]


def send_traffic(endpoint: str, duration_s: float | None) -> int:
    """Send rounds of traffic until the time is up. Each kind of request is made at least once."""
    deadline_s = time.monotonic() + (duration_s or math.inf)
    # Metrics are exported more often than by default, so that the panels fill quickly.
    variables = {ENDPOINT: endpoint, "OTEL_METRIC_EXPORT_INTERVAL": "5000"}
    refusals = _refusals(variables)
    if len(refusals) == len(SIGNALS):
        raise CommandError(
            f"{refusals[0]}\nThe demo reads OTEL_EXPORTER_OTLP_* variables only if "
            f"{ENDPOINT} is the same as --endpoint."
        )
    if not find_spec("genai_prices"):
        _warn("the cost panels stay empty without the `cost` extra of mcp-otel.")
    if not find_spec("pydantic_ai"):
        _warn("no provider answers or is refused without the `llm` extra of mcp-otel.")
    until = "until Ctrl-C" if duration_s is None else f"for {duration_s:g} s"
    print(f"Sending made-up traffic to {one_line(masked_url(endpoint))} {until}.")

    agent = variables | deployment("staging", "1.6.0-rc1")
    # With a key of its own, the demo makes none in the user's state folder.
    key = {"MCP_OTEL_CALLER_KEY": secrets.token_hex(32)}
    billing = variables | deployment("production", "2.1.0") | key
    requests = 0
    with suppress(KeyboardInterrupt), running("agent", agent), running("billing", billing):
        while not requests or time.monotonic() < deadline_s:
            for refusal in refusals:
                _warn(refusal)
            with server_stderr() as stderr:
                until_s = min(deadline_s, time.monotonic() + _ROUND_S)
                requests += asyncio.run(_round(variables, stderr, until_s))
            print(f"{counted(requests, 'request')} so far")
            refusals = _refusals(variables)
    if len(refusals) == len(SIGNALS):
        raise CommandError(refusals[0])
    return 0


def _refusals(variables: dict[str, str]) -> list[str]:
    """Probe the endpoint, and return a sentence for each signal that it does not accept."""
    environ = {**os.environ, **variables}
    problems = probe({signal: target(signal, environ) for signal in SIGNALS}, environ)
    where = masked_url(variables[ENDPOINT])
    return [
        one_line(f"{signal} are not accepted at {where}: {problem}", 600)
        for signal, problem in problems.items()
        if problem
    ]


def _warn(text: str) -> None:
    print(f"mcp-otel demo: {text}", file=sys.stderr)


async def _round(variables: dict[str, str], stderr: TextIO, until_s: float) -> int:
    """Run three hosts at once, each with its own server process. Return the count of requests."""

    def time_is_up() -> bool:
        return time.monotonic() >= until_s

    async def new_host() -> int:
        latest = variables | deployment("production", "1.5.0")
        async with connect("demo-host", "demo-shop", latest, stderr, log_level="info") as client:
            return await send_requests(client, _NEW_HOST_REQUESTS, time_is_up)

    async def old_host() -> int:
        by_session = variables | deployment("production", "1.4.0") | {"MCP_OTEL_BRIDGE": "session"}
        options: dict[str, Any] = {
            "sampling_callback": _decline_private_review,
            "list_roots_callback": _roots,
        }
        async with connect(
            "demo-old-host", "demo-shop", by_session, stderr, mode="legacy", **options
        ) as client:
            await client.set_logging_level("warning")
            return 1 + await send_requests(client, _OLD_HOST_REQUESTS, time_is_up)

    async def host_without_model() -> int:
        """Run a host that has no model, and whose server cannot write to stderr."""
        requests = _COMMON_REQUESTS + (_PROVIDER_REQUESTS if find_spec("pydantic_ai") else [])
        with Path(os.devnull).open(encoding="utf-8") as read_only, fake_provider() as provider:
            own = variables | deployment("production", "0.9.2") | provider
            async with connect(
                "demo-host", "demo-kiosk", own, read_only, sampling_callback=None
            ) as client:
                return await send_requests(client, requests, time_is_up)

    async with asyncio.TaskGroup() as group:
        hosts = [group.create_task(host()) for host in (new_host, old_host, host_without_model)]
    return sum(host.result() for host in hosts)


async def _decline_private_review(
    context: object, request: CreateMessageRequestParams
) -> CreateMessageResult | ErrorData:
    if _PRIVATE_REVIEW in request.model_dump_json():
        return ErrorData(code=_USER_DECLINED, message="User rejected sampling request")
    return await fake_model(context, request)


async def _roots(_: object) -> ListRootsResult:
    return ListRootsResult(roots=[Root.model_validate({"uri": "file:///demo/exports"})])
