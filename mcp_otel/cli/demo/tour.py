"""Run one short session, and show what the client, stderr, OTLP and the report got from it."""

import asyncio
import json
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple, TextIO, cast

from google.protobuf.message import Message
from mcp.types import (
    CreateMessageRequestParams,
    CreateMessageResult,
    LoggingMessageNotificationParams,
    RequestParamsMeta,
    TextContent,
)

from mcp_otel.cli import report
from mcp_otel.cli.demo.client import SERVER, connect, fake_model, server_stderr
from mcp_otel.cli.demo.environment import ENDPOINT
from mcp_otel.core import names
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.text import counted, one_line
from mcp_otel.history.files.reading import History
from mcp_otel.history.otlp.decode import spans_and_logs
from mcp_otel.history.otlp.receiver import Receiver
from mcp_otel.history.report import text as report_text
from mcp_otel.history.report.contents import Report
from mcp_otel.history.time_range import DAY_S, TimeRange
from mcp_otel.history.views.outline import Connections
from mcp_otel.history.views.tree_text import render
from mcp_otel.history.views.trees import Assembler, Tree

_OPT_IN = cast(RequestParamsMeta, {"io.modelcontextprotocol/logLevel": "info"})
_MAX_STDERR_CHARACTERS = 400


class _ExampleCall(NamedTuple):
    purpose: str
    tool: str
    arguments: dict[str, Any]
    meta: RequestParamsMeta | None = None


_CALLS = (
    _ExampleCall("with the opt-in to log notifications", "find_order", {"order_id": 7}, _OPT_IN),
    _ExampleCall("without the opt-in", "find_order", {"order_id": 8}),
    _ExampleCall("which crashes", "refund", {"order_id": 9}),
    _ExampleCall("which blocks the event loop", "print_label", {"order_id": 8}),
    _ExampleCall(
        "which samples the client's model", "summarize", {"review": "It came late. It works."}
    ),
)
_SECTIONS = ("Tools", "Failures by cause", "Stalls", "LLM calls", "Deprecated features")


def tour(output: Path | None) -> int:
    """Make the calls, print what each output received, and write the HTML report to `output`."""
    exports: list[Message] = []
    print(f"The server is {SERVER}")
    with tempfile.TemporaryDirectory(prefix="mcp-otel-demo-") as history:
        with Receiver("127.0.0.1", 0, exports.append, print) as receiver, server_stderr() as stderr:
            _heading("1. What the client got")
            variables = {ENDPOINT: receiver.endpoint, "MCP_OTEL_HISTORY": history}
            print("\n".join(asyncio.run(_make_calls(variables, stderr))))
            _heading("2. What the server's stderr got")
            _show_stderr(stderr)
        if not exports:
            raise CommandError(f"nothing reached {receiver.endpoint}. Is loopback traffic blocked?")
        _heading(f"3. What the OTLP receiver on {receiver.endpoint} got")
        _show_traces(exports)
        _heading("4. The report, from the history on disk")
        _show_report(Path(history), output)
    if not output:
        print("\nFor the whole report as a page: mcp-otel demo --output report.html")
    print("For your own server: start it with MCP_OTEL_HISTORY=true and `mcp-otel run -- CMD`,")
    print("and ask `mcp-otel report`.")
    return 0


def _heading(text: str) -> None:
    print(f"\n{text}\n{'─' * len(text)}")


async def _make_calls(variables: dict[str, str], stderr: TextIO) -> list[str]:
    lines = []

    def add_line(kind: str, text: str) -> None:
        lines.append(f"  {kind:<10}{one_line(text)}")

    async def on_log(params: LoggingMessageNotificationParams) -> None:
        add_line("log", f"[{params.level}] {json.dumps(params.data)}")

    async def on_sampling(
        context: object, request: CreateMessageRequestParams
    ) -> CreateMessageResult:
        add_line("sampling", _text([message.content for message in request.messages]))
        return await fake_model(context, request)

    callbacks = {"logging_callback": on_log, "sampling_callback": on_sampling}
    async with connect("demo-host", "demo-shop", variables, stderr, **callbacks) as client:
        await client.list_tools()
        for call in _CALLS:
            lines.append(f"{call.tool} {json.dumps(call.arguments)}, {call.purpose}")
            result = await client.call_tool(call.tool, call.arguments, meta=call.meta)
            add_line("error" if result.is_error else "result", _text(result.content))
    return lines


def _text(parts: list[Any]) -> str:
    return " ".join(part.text for part in parts if isinstance(part, TextContent))


def _show_stderr(stderr: TextIO) -> None:
    stderr.seek(0)
    lines = stderr.read().splitlines()
    if lines:
        print(one_line(lines[0], _MAX_STDERR_CHARACTERS))
    print(f"and {counted(len(lines[1:]), 'more line')} of JSON")


def _show_traces(exports: list[Message]) -> None:
    assembler, connections = Assembler(), Connections()
    items = (item for export in exports for item in spans_and_logs(export))
    trees = [tree for item in items for tree in assembler.add(item, 0)] + assembler.rest()
    first_calls: dict[str, Tree] = {}
    for tree in trees:
        attributes = tree.roots[0].item.attributes
        if (tool := attributes.get(names.TOOL)) and attributes.get(
            names.RESULT_TYPE
        ) != "input_required":
            first_calls.setdefault(tool, tree)
    print("\n\n".join("\n".join(render(tree, connections)) for tree in first_calls.values()))


def _show_report(folder: Path, output: Path | None) -> None:
    history = History(folder, TimeRange(time.time() - DAY_S, time.time()))
    found = Report(history)
    print(report_text.render(found, only=_SECTIONS), end="")
    if output:
        report.write(report.render(found, "html"), output)
        print(f"\nThe whole report is in {one_line(str(output), 500)}.")
