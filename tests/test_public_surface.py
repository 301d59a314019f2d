"""What programs and dashboards rely on. Each release may add to these lists, but never take away.

Record keys and span names are pinned whole in tests/conformance.
"""

import inspect
import re

import pytest

import mcp_otel
from mcp_otel import cli, host, testing
from mcp_otel.core import names
from mcp_otel.core.settings import Settings, variable
from mcp_otel.providers.manual import LLMCall
from tests.support.metrics import METRICS

SETTINGS = (
    "enabled log_level log_format stdout_guard redact redact_keys redact_pattern "
    "bridge capture_content sampling sampling_limit on_deprecated"
)
PEER = "mcp_otel.server.name mcp_otel.client.name mcp.protocol.version"
TOOL = "mcp_otel.server.name gen_ai.tool.name"
MODEL = f"{TOOL} mcp_otel.llm.source gen_ai.provider.name mcp_otel.llm.model"


def spelled(function):
    signature = inspect.signature(function)
    bare = [it.replace(annotation=it.empty) for it in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def keywords(text):
    return ", ".join(f"{word}=None" for word in text.split())


def test_names():
    assert mcp_otel.__all__ == ["get_logger", "instrument", "llm_call"]
    assert host.__all__ == ["Review", "SamplingGuard", "guard_sampling"]
    assert testing.__all__ == ["Telemetry", "mcp_telemetry"]
    assert list(vars(testing.Telemetry())) == ["records", "spans", "notifications"]
    assert [it for it in dir(host.SamplingGuard) if it[0] != "_"] == ["paused", "resume"]
    assert " ".join(it for it in dir(mcp_otel.get_logger()) if it[0] != "_") == (
        "alert bind critical debug emergency error exception fatal info log new notice "
        "try_unbind unbind warn warning"
    )


def test_signatures():
    counts = "input_tokens output_tokens cache_read_tokens cache_write_tokens model prompt answer"
    hooks = keywords("limit on_pause review_prompt review_answer")
    assert spelled(mcp_otel.instrument) == f"(server, *, {keywords(SETTINGS)})"
    assert spelled(mcp_otel.get_logger) == "(name=None, *, client=True)"
    assert spelled(mcp_otel.get_logger().info) == "(event=None, /, *args, **fields)"
    assert spelled(mcp_otel.llm_call) == "(provider, model)"
    assert spelled(LLMCall.record) == f"(self, *, {keywords(counts)})"
    assert spelled(host.guard_sampling) == f"(callback, *, server, allow=True, {hooks})"


def test_variables():
    expected = [f"MCP_OTEL_{name.upper()}" for name in SETTINGS.split()]
    assert list(map(variable, Settings._fields)) == expected


@pytest.mark.parametrize(
    "command, flags",
    [
        ("run", ""),
        ("demo", "--duration --endpoint"),
        ("tail", "--host --port"),
        ("check", "--arguments --timeout --tool"),
        ("migrate", "--check --diff --force --format"),
        ("stack", ""),
    ],
)
def test_commands_and_flags(capsys, command, flags):
    try:
        status = cli.main([command, "--help"])
    except SystemExit as stop:
        status = stop.code

    shown = set(re.findall(r"--[a-z]+", capsys.readouterr().out)) - {"--help"}
    assert (status, sorted(shown)) == (0, flags.split())


def test_metrics():
    assert {f"{it.name} {it.unit}": " ".join(it.labels) for it in METRICS} == {
        "mcp.server.operation.duration s": (
            "mcp_otel.server.name mcp.method.name gen_ai.tool.name gen_ai.prompt.name "
            "gen_ai.operation.name mcp.protocol.version network.transport error.type "
            "rpc.response.status_code"
        ),
        "mcp_otel.log.records {record}": f"{TOOL} mcp_otel.log.level",
        "mcp_otel.handled_failures {call}": "mcp_otel.server.name mcp.method.name gen_ai.tool.name",
        "mcp_otel.dropped {item}": "mcp_otel.signal mcp_otel.reason",
        "mcp_otel.bridge.messages {message}": f"{PEER} mcp_otel.bridge.outcome",
        "mcp_otel.bridge.opt_ins {request}": f"{PEER} mcp_otel.bridge.opt_in",
        "mcp_otel.deprecated.uses {use}": f"{PEER} mcp_otel.feature",
        "mcp_otel.llm.calls {call}": f"{MODEL} mcp_otel.llm.outcome",
        "mcp_otel.llm.duration s": MODEL,
        "mcp_otel.llm.tokens {token}": f"{MODEL} gen_ai.token.type",
        "mcp_otel.llm.cost {USD}": MODEL,
        "mcp_otel.llm.unpriced_calls {call}": MODEL,
        "mcp_otel.llm.flagged_prompts {prompt}": TOOL,
        "mcp_otel.host.sampling_requests {request}": "mcp_otel.host.server mcp_otel.host.outcome",
        "mcp_otel.host.flagged_prompts {prompt}": "mcp_otel.host.server",
    }


def test_attributes_of_our_own():
    own = (it for it in vars(names).values() if isinstance(it, str) and it.startswith("mcp_otel."))
    assert " ".join(sorted(it.removeprefix("mcp_otel.") for it in own if it != names.__name__)) == (
        "answer.characters audit bridge.opt_in bridge.outcome client.name feature host.edited "
        "host.flags host.hook host.model host.outcome host.server llm.cost_usd llm.flags llm.model "
        "llm.outcome llm.source log.level prompt.characters prompt.sha256 reason result.type round "
        "sampling.cost_priority sampling.hint_matched sampling.include_context "
        "sampling.intelligence_priority sampling.model_hints sampling.speed_priority server.name "
        "signal unserved.name"
    )
