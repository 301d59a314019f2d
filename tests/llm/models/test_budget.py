import asyncio
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import anyio
import pytest

from mcp_otel.core.setting_values import Budget
from mcp_otel.llm.failures import ModelError
from mcp_otel.llm.models import completions
from mcp_otel.llm.models.generate import generate
from mcp_otel.llm.money import ledger
from tests.llm.models.api import CLAUDE, GPT, HANG, chat
from tests.llm.models.test_generate import ask, refusal
from tests.llm.tracing.harness import PRICES
from tests.support.process import environment

FIVE_A_DAY = Budget(5, 86400)


def run(script):
    ledger.path().parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(ledger.path())) as file:
        file.executescript(script)


def total(table):
    with closing(sqlite3.connect(ledger.path())) as file:
        return file.execute(f"SELECT total(dollars) FROM {table}").fetchone()[0]


def test_calls_are_charged_what_they_cost_until_the_budget_is_used(configure, api):
    configure(models=f"fast={GPT}|{CLAUDE}", llm_budget="0.009/day")
    for _ in range(3):
        ask(max_tokens=100)

    said = refusal(max_tokens=100)

    assert "MCP_OTEL_LLM_BUDGET=0.009/day has no room" in said and "$0.0090 is spent" in said
    assert api.models == ["gpt-4o"] * 3
    assert (total("spent"), total("reserved")) == (pytest.approx(3 * PRICES["openai"]), 0)


def test_without_a_budget_no_file_is_made(configure, api):
    configure(models=f"fast={GPT}")
    ask()
    assert not ledger.path().parent.exists()
    assert "max_completion_tokens" not in api.asked[0]


def test_under_a_budget_every_call_has_a_limit_on_tokens(configure, api):
    configure(models=f"fast={GPT}", llm_budget="1/day")
    ask()
    assert api.asked[0]["max_completion_tokens"] == completions.TOKENS_UNDER_BUDGET


def test_a_long_prompt_is_reserved_for_too(configure, api):
    configure(models=f"fast={GPT}", llm_budget="0.01/day")
    assert "no room" in refusal("語" * 1400, max_tokens=1)
    assert "no room" in refusal(system="x" * 4200, max_tokens=1)
    assert api.asked == []


def test_calls_in_flight_hold_their_share(configure, api):
    """Each may cost a cent, for 1,000 tokens."""
    configure(models=f"fast={GPT}", llm_budget="0.035/day")
    api.script = [HANG] * 8

    async def crowd():
        calls = [asyncio.create_task(generate("a", max_tokens=1000)) for _ in range(8)]
        while len(api.asked) + sum(call.done() for call in calls) < 8:
            await asyncio.sleep(0.02)
        refused = [call.exception().outcome for call in calls if call.done()]
        return refused, total("reserved")

    assert asyncio.run(crowd()) == (["over_budget"] * 5, pytest.approx(0.03, rel=0.05))


def test_a_cancelled_call_is_charged_its_reservation(configure, api):
    configure(models=f"fast={GPT}", llm_budget="1/day")
    api.script = [HANG]

    async def give_up():
        async with anyio.create_task_group() as group:
            group.start_soon(generate, "a")
            await anyio.to_thread.run_sync(api.hanging.wait, 60)
            group.cancel_scope.cancel()

    asyncio.run(give_up())
    assert (total("spent"), total("reserved")) == (pytest.approx(0.01024, rel=0.05), 0)


def test_a_call_that_the_provider_turned_away_costs_nothing(configure, api):
    configure(models=f"fast={GPT}|{CLAUDE}", llm_budget="1/day")
    api.script = [503]
    ask()
    assert (total("spent"), total("reserved")) == (pytest.approx(PRICES["anthropic"]), 0)


def test_an_answer_without_counts_is_charged_its_reservation(configure, api):
    configure(models=f"fast={GPT}", llm_budget="1/day")
    api.script = [chat(content="four") | {"usage": None}]
    ask(max_tokens=1000)
    assert total("spent") == pytest.approx(0.01, rel=0.05)


def test_an_answer_from_a_model_of_another_name_is_priced_as_asked(configure, api):
    configure(models=f"fast={GPT}", llm_budget="1/day")
    api.script = [chat(content="four") | {"model": "deployment-7"}]
    ask(max_tokens=100)
    assert total("spent") == pytest.approx(PRICES["openai"])


def test_an_unpriced_model_is_denied(configure, api):
    configure(models="fast=openai-chat:home-made", llm_budget="1/day")
    assert "home-made, which has no known price" in refusal()
    assert api.asked == []


@pytest.mark.parametrize(
    "spoil, why",
    [
        (lambda file: file.write_text("no database, " * 100), "not a database"),
        (lambda file: file.mkdir(), "unable to open"),
        (lambda file: file.parent.rmdir() or file.parent.touch(), "File exists"),
        (lambda _: run("PRAGMA user_version = 2"), "it has format 2). Upgrade mcp-otel"),
    ],
)
def test_a_ledger_that_cannot_be_used_denies(configure, api, spoil, why):
    configure(models=f"fast={GPT}", llm_budget="1/day")
    ledger.path().parent.mkdir(parents=True)
    spoil(ledger.path())
    assert why in refusal()
    assert api.asked == []


def test_the_first_format_is_read_and_its_entries_age(configure, monkeypatch):
    run(Path(__file__).with_name("ledger_v1.sql").read_text())

    def figures(now):
        monkeypatch.setattr(ledger, "time", lambda: now)
        with pytest.raises(ModelError) as caught:
            ledger.reserve("shop", FIVE_A_DAY, 6, 60)
        return str(caught.value)

    assert "$1.2500 is spent and $0.5000 is reserved" in figures(1_800_000_000)
    assert "$1.7500 is spent and $0.0000 is reserved" in figures(1_800_000_200)
    assert "$0.0000 is spent" in figures(1_800_000_600 + 86400)


def test_the_file_stays_small_however_many_calls_there_are(configure, monkeypatch):
    for hour in range(0, 100 * 24, 48):
        monkeypatch.setattr(ledger, "time", lambda hour=hour: 1e9 + hour * 3600)
        for _ in range(2):
            ledger.settle("shop", FIVE_A_DAY, ledger.reserve("shop", FIVE_A_DAY, 1, 60), 1)
    with closing(sqlite3.connect(ledger.path())) as file:
        assert file.execute("SELECT count(*) FROM spent").fetchone() == (16,)


SPENDER = """
from mcp_otel.core.setting_values import Budget
from mcp_otel.llm.money import ledger
budget, taken = Budget(100, 86400), 0
input()
try:
    while True:
        ledger.settle("shop", budget, ledger.reserve("shop", budget, 1, 600), 1)
        taken += 1
except RuntimeError as error:
    print(taken, error.outcome)
"""


@pytest.mark.slow
def test_processes_that_race_for_a_new_ledger_share_one_budget(env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", SPENDER]
    racers = [subprocess.Popen(command, env=environment(**env), **pipes) for _ in range(4)]
    for racer in racers:
        print(file=racer.stdin, flush=True)

    taken, outcomes = zip(*(racer.communicate()[0].split() for racer in racers), strict=True)

    assert (sum(map(int, taken)), set(outcomes)) == (100, {"over_budget"})


@pytest.mark.parametrize("ending", ["kill", "terminate"])
@pytest.mark.slow
def test_a_killed_servers_call_counts_for_the_whole_period(
    server, env, configure, api, monkeypatch, ending
):
    tools = """
    from mcp_otel.llm.models.generate import generate
    @mcp.tool()
    async def ask() -> str:
        return (await generate("a", max_tokens=1000)).text
    """
    api.script = [HANG]
    host = server(tools, **env, MCP_OTEL_MODELS=f"a={GPT}", MCP_OTEL_LLM_BUDGET="0.015/day")
    host.handshake().start("ask")
    assert api.hanging.wait(100), host.stderr
    getattr(host.popen, ending)()
    host.popen.wait(60)
    terms = ("demo", Budget(0.015, 86400), 0.01, 60)

    with pytest.raises(ModelError, match=r"\$0.010\d is reserved"):
        ledger.reserve(*terms)
    for later_s in (3600, 86300):
        monkeypatch.setattr(ledger, "time", lambda later_s=later_s: time.time() + later_s)
        assert ledger.reserve("other", FIVE_A_DAY, 1, 60)
        with pytest.raises(ModelError, match=r"\$0.010\d is spent"):
            ledger.reserve(*terms)
    monkeypatch.setattr(ledger, "time", lambda: time.time() + 88000)
    assert ledger.reserve(*terms)
