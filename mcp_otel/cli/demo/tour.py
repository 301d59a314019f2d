"""One short session, seen from the client, from stderr and from an OTLP receiver."""

import asyncio
import json
from collections import Counter
from typing import Any, NamedTuple, TextIO, cast

from google.protobuf.message import Message
from mcp.types import (
    CreateMessageRequestParams,
    CreateMessageResult,
    LoggingMessageNotificationParams,
    RequestParamsMeta,
    TextContent,
)
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from mcp_otel.cli.demo.client import SERVER, connect, server_stderr, stand_in_model
from mcp_otel.cli.demo.environment import ENDPOINT
from mcp_otel.core import names
from mcp_otel.core.mistakes import CommandError
from mcp_otel.core.text import one_line
from mcp_otel.otlp.decode import fields_of, spans_and_logs
from mcp_otel.otlp.receiver import Receiver
from mcp_otel.views.tree_text import render
from mcp_otel.views.trees import Assembler

_OPT_IN = cast(RequestParamsMeta, {"io.modelcontextprotocol/logLevel": "info"})
_STDERR_CHARACTERS = 400


class _Call(NamedTuple):
    purpose: str
    tool: str
    arguments: dict[str, Any]
    meta: RequestParamsMeta | None = None


_CALLS = (
    _Call("with the opt-in to log notifications", "find_order", {"order_id": 7}, _OPT_IN),
    _Call("without the opt-in", "find_order", {"order_id": 8}),
    _Call("which crashes", "refund", {"order_id": 9}),
    _Call("which samples the client's model", "summarize", {"review": "It came late. It works."}),
)
# Each metric that is shown, and the labels that it is summed by.
_METRICS = {
    names.OPERATION_DURATION.name: (names.METHOD, names.TOOL, names.ERROR_TYPE),
    names.LOG_RECORDS.name: (names.LEVEL,),
    names.BRIDGE_MESSAGES.name: (names.BRIDGE_OUTCOME,),
    names.LLM_CALLS.name: (names.LLM_SOURCE, names.LLM_OUTCOME),
    names.DEPRECATED_USES.name: (names.FEATURE,),
}


def tour() -> int:
    """Make the calls, and print what each of the three outputs really received."""
    exports: list[Message] = []
    print(f"The server is {SERVER}")
    with Receiver("127.0.0.1", 0, exports.append, print) as receiver, server_stderr() as stderr:
        _heading("1. What the client got")
        print("\n".join(asyncio.run(_make_calls(receiver.endpoint, stderr))))
        _heading("2. What the server's stderr got")
        stderr.seek(0)
        for line in stderr:
            print(one_line(line.rstrip(), _STDERR_CHARACTERS))
    if not exports:
        raise CommandError(f"nothing reached {receiver.endpoint}. Is loopback traffic blocked?")
    _heading(f"3. What the OTLP receiver on {receiver.endpoint} got")
    _show_traces(exports)
    _show_metrics(exports)
    print("\nFor your own server: run `mcp-otel tail`, and start it with `mcp-otel run -- CMD`")
    print(f"and {ENDPOINT}=http://127.0.0.1:4318.")
    return 0


def _heading(text: str) -> None:
    print(f"\n{text}\n{'─' * len(text)}")


async def _make_calls(endpoint: str, stderr: TextIO) -> list[str]:
    lines = []

    def hear(kind: str, text: str) -> None:
        lines.append(f"  {kind:<10}{one_line(text)}")

    async def on_log(params: LoggingMessageNotificationParams) -> None:
        hear("log", f"[{params.level}] {json.dumps(params.data)}")

    async def on_sampling(
        context: object, request: CreateMessageRequestParams
    ) -> CreateMessageResult:
        hear("sampling", _text([message.content for message in request.messages]))
        return await stand_in_model(context, request)

    variables = {ENDPOINT: endpoint}
    callbacks = {"logging_callback": on_log, "sampling_callback": on_sampling}
    async with connect("demo-host", "demo-shop", variables, stderr, **callbacks) as client:
        await client.list_tools()
        for call in _CALLS:
            lines.append(f"{call.tool} {json.dumps(call.arguments)}, {call.purpose}")
            result = await client.call_tool(call.tool, call.arguments, meta=call.meta)
            hear("error" if result.is_error else "result", _text(result.content))
    return lines


def _text(parts: list[Any]) -> str:
    return " ".join(part.text for part in parts if isinstance(part, TextContent))


def _show_traces(exports: list[Message]) -> None:
    assembler = Assembler()
    items = (item for export in exports for item in spans_and_logs(export))
    trees = [tree for item in items for tree in assembler.add(item, 0)]
    for tree in trees + assembler.rest():
        print("\n".join(render(tree)), end="\n\n")


def _show_metrics(exports: list[Message]) -> None:
    totals: dict[str, Counter[str]] = {name: Counter() for name in _METRICS}
    received = (
        metric
        for export in exports
        if isinstance(export, ExportMetricsServiceRequest)
        for resource in export.resource_metrics
        for scope in resource.scope_metrics
        for metric in scope.metrics
        if metric.name in _METRICS
    )
    for metric in received:
        counts = [(point.attributes, point.count) for point in metric.histogram.data_points]
        counts += [(point.attributes, point.as_int) for point in metric.sum.data_points]
        for attributes, count in counts:
            fields = fields_of(attributes)
            labels = " ".join(fields[key] for key in _METRICS[metric.name] if key in fields)
            totals[metric.name][labels] += count
    for name, total in totals.items():
        print(name)
        for labels, count in sorted(total.items()):
            print(f"  {count:>3}  {labels}")
