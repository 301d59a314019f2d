"""The documented names. Removing or changing one needs an upgrade step in the changelog.

Record keys and span names are pinned whole in tests/conformance.
"""

import inspect
import re
from importlib.metadata import version

import pytest

import mcp_otel
from mcp_otel import cli, host, testing
from mcp_otel.core import names
from mcp_otel.core.settings import Settings, variable
from mcp_otel.llm.tracing.llm_call import LLMCall
from tests.support.metrics import METRICS

SETTINGS = (
    "enabled log_level log_format stdout_guard redact redact_keys redact_pattern "
    "libraries history history_limit models llm_max_tokens llm_budget roots caller_key "
    "bridge capture_content sampling sampling_limit on_deprecated request_log untraced "
    "capture_user debug_on_failure"
)
PEER = "mcp_otel.server.name mcp_otel.client.name mcp.protocol.version"
TOOL = "mcp_otel.server.name gen_ai.tool.name"
FILTERS = "--failed --grep --slower-than --trace"
METHOD = "mcp_otel.server.name mcp.method.name gen_ai.tool.name"
MODEL = f"{TOOL} mcp_otel.llm.source gen_ai.provider.name mcp_otel.llm.model"


def spelled(function):
    signature = inspect.signature(function)
    bare = [
        parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()
    ]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def keywords(text):
    return ", ".join(f"{word}=None" for word in text.split())


def test_names():
    assert " ".join(mcp_otel.__all__) == (
        "LLMCall Logger bind flush generate get_logger instrument llm_call resolve_path setup"
    )
    assert (mcp_otel.LLMCall, type(mcp_otel.get_logger())) == (LLMCall, mcp_otel.Logger)
    assert mcp_otel.__version__ == version("mcp-otel")
    assert host.__all__ == ["Review", "SamplingGuard", "guard_sampling"]
    assert testing.__all__ == ["Telemetry", "mcp_telemetry"]
    assert list(vars(testing.Telemetry())) == ["records", "spans", "notifications"]
    assert [name for name in dir(host.SamplingGuard) if name[0] != "_"] == ["paused", "resume"]
    assert " ".join(name for name in dir(mcp_otel.get_logger()) if name[0] != "_") == (
        "aalert acritical adebug aemergency aerror aexception afatal ainfo alert alog anotice "
        "awarn awarning bind critical debug emergency error exception fatal info log new notice "
        "try_unbind unbind warn warning"
    )


def test_signatures():
    counts = "input_tokens output_tokens cache_read_tokens cache_write_tokens model prompt answer"
    hooks = keywords("limit on_pause review_prompt review_answer")
    assert spelled(mcp_otel.instrument) == f"(server, *, {keywords(SETTINGS)})"
    assert spelled(mcp_otel.get_logger) == "(name=None, *, client=True)"
    assert spelled(mcp_otel.get_logger().info) == "(event=None, /, *args, **fields)"
    assert spelled(mcp_otel.setup) == "(**settings)"
    assert spelled(mcp_otel.flush) == "(timeout_s=2.0)"
    assert spelled(mcp_otel.bind) == "(**fields)"
    assert spelled(mcp_otel.generate) == f"(prompt, *, {keywords('profile system max_tokens')})"
    assert spelled(mcp_otel.resolve_path) == "(root, path)"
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
        ("demo", "--duration --endpoint --output"),
        ("tail", f"{FILTERS} --format --host --port --server --tool"),
        ("check", "--arguments --header --timeout --tool"),
        ("migrate", "--check --diff --force --format --instrument --sampling --strict"),
        ("report", "--dir --format --output --server --since --tool --until"),
        ("history", f"{FILTERS} --dir --follow --format --send --server --since --tool --until"),
        ("serve", "--dir"),
        ("wrap", "--diff --endpoint --shared --undo"),
        ("proxy", "--name"),
        ("stack", ""),
    ],
)
def test_commands_and_flags(capsys, monkeypatch, command, flags):
    monkeypatch.setenv("COLUMNS", "80")  # An example that is wrapped cannot be pasted.
    try:
        status = cli.main([command, "--help"])
    except SystemExit as stop:
        status = stop.code

    text = capsys.readouterr().out
    assert status == 0
    assert set(re.findall(r"--[a-z][a-z-]+", text)) >= set(flags.split())
    assert re.search(rf"(?m)^examples?:\s+mcp-otel {command}.*\n(  mcp-otel .*\n)*\Z", text)


def test_metrics():
    assert {f"{metric.name} {metric.unit}": " ".join(metric.labels) for metric in METRICS} == {
        "mcp.server.operation.duration s": (
            "mcp_otel.server.name mcp.method.name gen_ai.tool.name gen_ai.prompt.name "
            "gen_ai.operation.name mcp.protocol.version network.transport error.type "
            "rpc.response.status_code rpc.status_code mcp_otel.outcome mcp_otel.client.name"
        ),
        "mcp.client.operation.duration s": (
            "mcp_otel.peer.name mcp.method.name gen_ai.tool.name gen_ai.prompt.name "
            "gen_ai.operation.name mcp.protocol.version network.transport error.type "
            "rpc.response.status_code rpc.status_code mcp_otel.outcome"
        ),
        "mcp.client.session.duration s": (
            "mcp_otel.peer.name mcp.protocol.version network.transport error.type"
        ),
        "mcp.server.session.duration s": (
            "mcp_otel.server.name mcp.protocol.version network.transport error.type"
        ),
        "mcp_otel.result.size By": METHOD,
        "mcp_otel.repeated_calls {call}": TOOL,
        "mcp_otel.long_running_calls {call}": TOOL,
        "mcp_otel.auth.refusals {request}": (
            "mcp_otel.server.name http.response.status_code mcp_otel.auth.reason"
        ),
        "mcp_otel.listed_tools {listing}": TOOL,
        "mcp_otel.definition.size By": TOOL,
        "mcp_otel.argument_mistakes {mistake}": (
            f"{TOOL} mcp_otel.argument.name mcp_otel.argument.mistake"
        ),
        "mcp_otel.process.uptime s": "mcp_otel.server.name network.transport",
        "mcp_otel.process.starts {process}": "mcp_otel.server.name network.transport",
        "mcp_otel.process.stops {process}": (
            "mcp_otel.server.name network.transport mcp_otel.stop.reason"
        ),
        "mcp_otel.in_flight s": f"{METHOD} mcp_otel.overdue",
        "mcp_otel.loop.blocked s": METHOD,
        "mcp_otel.elicitation.duration s": f"{TOOL} mcp_otel.elicitation.outcome",
        "mcp_otel.sampling.provider_answers {request}": f"{TOOL} mcp_otel.sampling.provider_reason",
        "mcp_otel.log.records {record}": f"{TOOL} mcp_otel.log.level",
        "mcp_otel.handled_failures {call}": METHOD,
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
    values = (value for key, value in vars(names).items() if key.isupper())
    own = [text for text in values if isinstance(text, str) and text.startswith("mcp_otel.")]
    assert " ".join(sorted(text.removeprefix("mcp_otel.") for text in own)) == (
        "answer.characters argument.mistake argument.name arguments.ignored arguments.invalid "
        "arguments.omitted audit auth.client_id auth.reason blocked_ms bridge.opt_in "
        "bridge.outcome caller cause client.name client.process client.version duration_ms "
        "elicitation.outcome exception.root_cause feature held_lines held_lines_dropped "
        "host.edited host.flags host.hook "
        "host.model host.outcome host.server listing.digests listing.whole llm.cost_usd llm.flags "
        "llm.model llm.outcome llm.profile llm.source log.level ongoing outcome overdue peer.name "
        "process.servers prompt.characters prompt.sha256 reason recorded_by repeat_period repeats "
        "request.bytes result.bytes result.reads_as_error result.type round sampling.answered_by "
        "sampling.cost_priority sampling.hint_matched sampling.include_context "
        "sampling.intelligence_priority sampling.model_hints sampling.provider_reason "
        "sampling.speed_priority server.cut_short server.ended_by server.last_said server.name "
        "server.program server.step server.version signal stderr.possibly_of_another_call "
        "stdout.fault stop.reason task.id unserved.name"
    )
