"""The terminal example, as a process of its own beside an instrumented server."""

import json
import subprocess
import sys
import textwrap
from collections import Counter

import pytest

from mcp_otel.core import names
from mcp_otel.process.diagnostics import INTERNAL_ERROR
from tests.support.host import DEADLINE_S
from tests.support.manual import code_block
from tests.support.process import ROOT, environment

EXAMPLE = ROOT / "examples" / "host" / "terminal_host.py"
# Approve both; deny; edit both; resume, approve the prompt and deny the answer.
TYPED = "y\nY\nn\ne\nThe lamp broke.\ne\nA bad lamp\x1b[2J\ny\ny\nn\n"
HOST = "mcp_otel.host.server"


def run(*arguments, typed="", **env):
    done = subprocess.run(
        [sys.executable, *arguments],
        input=typed,
        env=environment(**env),
        capture_output=True,
        text=True,
        timeout=DEADLINE_S,
    )
    assert done.returncode == 0, done.stderr
    assert INTERNAL_ERROR not in done.stderr
    return done


def verdicts(done):
    said = [line.rpartition("  ")[2] for line in done.stdout.splitlines()]
    return [line for line in said if line.startswith(("result:", "failed:"))]


@pytest.mark.parametrize("flags", [[], ["--legacy"]], ids=["modern", "legacy"])
@pytest.mark.slow
def test_the_user_decides_and_both_sides_count_each_exchange_once(collector, flags):
    done = run(EXAMPLE, *flags, typed=TYPED, OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint)

    assert verdicts(done) == [
        "result: 'The kettle boils fast'",
        "failed: 'The host rejected the sampling request.'",
        r"result: 'A bad lamp\x1b[2J'",
        "failed: 'The host has paused sampling for this server, which went over its rate limit.'",
        'failed: "The host withheld the model\'s answer."',
    ]
    assert done.stdout.count("system: 'Summarize this product review.'") == 4
    assert done.stdout.count("WARNING") == done.stdout.count("its sampling is paused") == 1
    assert "answer: 'The lamp broke.'" in done.stdout

    outcomes = {"answered": 2, "prompt_rejected": 1, "rate_limited": 1, "answer_rejected": 1}
    guards = collector.named("guard_sampling")
    assert Counter(span.attributes["mcp_otel.host.outcome"] for span in guards) == outcomes
    counted = collector.totals_by("mcp_otel.host.sampling_requests", "mcp_otel.host.outcome")
    assert counted == outcomes
    assert collector.total("mcp_otel.host.flagged_prompts", {HOST: "reviews"}) == 1

    # On 2026-07-28 a refusal ends in the client, so the server hears only of the answers.
    seen_by_server = 5 if flags else 2
    chats = [span for span in collector.spans if span.attributes.get(names.OPERATION) == "chat"]
    assert len(chats) == len(collector.named("chat")) == seen_by_server
    assert sum(names.LLM_OUTCOME in span.attributes for span in collector.spans) == seen_by_server
    assert collector.total(names.LLM_CALLS.name) == seen_by_server
    assert collector.total(names.LLM_FLAGGED_PROMPTS.name) == 1
    if flags:
        assert {span.trace_id for span in guards} == {span.trace_id for span in chats}

    audit = [log.attributes for log in collector.logs if log.body == "sampling exchange"]
    hosts, servers = ([record for record in audit if key in record] for key in (HOST, names.SERVER))
    assert (len(hosts), len(servers), len(audit)) == (5, 5, 10)
    digests = [sorted(record[names.PROMPT_DIGEST] for record in side) for side in (hosts, servers)]
    assert digests[0] == digests[1]


@pytest.mark.slow
def test_with_nobody_to_answer_nothing_is_sent():
    done = run(EXAMPLE)

    assert [line.split()[0] for line in verdicts(done)] == ["failed:"] * 4
    assert "answer:" not in done.stdout


@pytest.mark.slow
def test_a_guard_leaves_the_hosts_logging_and_stdout_alone():
    script = """if True:
        import asyncio, logging, sys
        from mcp.types import CreateMessageRequestParams as Params
        from mcp_otel.host import guard_sampling

        logging.basicConfig(stream=sys.stdout, format="mine: %(message)s")
        guard = guard_sampling(print, server="calc", allow=False)
        asyncio.run(guard(None, Params(messages=[], max_tokens=1)))
        logging.warning("a warning")
        logging.info("below the level")
        print("printed")
    """
    done = run("-c", script, MCP_OTEL_LOG_LEVEL="emergency")

    assert done.stdout == "mine: a warning\nprinted\n"
    assert json.loads(done.stderr)[HOST] == "calc"


def test_the_manual_quotes_the_example():
    quoted = code_block("agents.md", "Guard a host")

    assert textwrap.indent(quoted, "    ") in EXAMPLE.read_text(encoding="utf-8")
