"""Incidents and healthy days, played by real servers through the Collector to the shipped rules.

All are played at once, on a fast clock. test_rules.py shows at real speed how soon each one pages.
"""

import asyncio
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from tests.stack.fast_clock import COMMAND, MINUTE_S, FastPrometheus, Scene
from tests.stack.programs import Otelcol, free_port
from tests.support.collector import Collector

pytestmark = pytest.mark.timeout(600)  # The first test waits for the whole play.

TROUBLE, END = 4, 20  # The minutes at which things go wrong, and at which the play ends.
SERVER, TOOL = "mcp_otel_server_name", "gen_ai_tool_name"
CASES = {}


def case(alert=None, *, processes=1, stack="shared"):
    """Declare a play, and the one alert that it must raise, if any. The server has its name."""

    def declare(play):
        CASES[play.__name__] = SimpleNamespace(
            play=play, alert=alert, processes=processes, stack=stack
        )

    return declare


@case("McpAllTokensRefused")
def every_token_is_refused(scene):
    process = scene.start()
    for minute in scene.every(0.4):
        scene.call(process, token="good" if minute < TROUBLE else "signed-with-a-new-key")


@case("McpServerGone")
def a_server_is_killed(scene):
    process = scene.start()
    scene.until(TROUBLE)
    process.kill()


@case("McpCrashLoop", processes=5)
def a_leak_ends_in_sigkill_until_the_supervisor_gives_up(scene):
    for minute in (TROUBLE, TROUBLE + 1.5, TROUBLE + 3, TROUBLE + 4.5, TROUBLE + 6):
        process = scene.start()
        scene.until(minute)
        process.kill()


@case("McpCrashLoop", processes=5)
def a_new_release_cannot_start(scene):
    old = scene.start()
    scene.until(TROUBLE)
    old.terminate()
    for turn in range(4):
        scene.until(TROUBLE + 1.5 * turn)
        scene.start("no-database")


@case("McpEventLoopBlocked")
def one_tool_blocks_the_loop(scene):
    process = scene.start()
    for minute in scene.every(0.2):
        scene.call_aside(process, "search")
        if minute > TROUBLE:
            scene.call(process, "resize", block_s=6)


@case("McpUnknownTool")
def a_tool_was_renamed(scene):
    process = scene.start()
    for minute in scene.every(0.5):
        scene.call(process)
        if minute > TROUBLE:
            scene.call(process, "find_by_its_old_name")


@case("McpHighErrorRatio")
def three_tools_lose_their_database(scene):
    process = scene.start()
    for minute in scene.every(0.7):
        for tool in ("charge", "refund", "invoice"):
            scene.call(process, tool, fail=minute > TROUBLE)


@case("McpHungCall")
def calls_of_two_tools_hang(scene):
    process = scene.start()
    scene.until(TROUBLE)
    for tool in ("charge", "refund"):
        scene.call_aside(process, tool, wait_s=600)


@case("McpSlowTool")
def a_tool_is_slow(scene):
    process = scene.start()
    for minute in range(0, END, 5):  # Five seconds are over a minute here, so each call also hangs.
        scene.until(minute)
        for _ in range(6):
            scene.call_aside(process, "charge", wait_s=5.1)


@case("McpCollectorCannotDeliver", stack="no backends")
def loki_and_tempo_are_down(scene):
    process = scene.start()
    for _ in scene.every(1):
        scene.call(process, "charge", fail="perhaps")  # A rejection is logged.


@case("McpCollectorCannotDeliver", stack="refusing backend")
def loki_refuses_everything(scene):
    process = scene.start()
    for _ in scene.every(0.5):
        scene.call(process, "charge", fail="perhaps")


@case("McpCollectorDown", stack="doomed")
def the_collector_is_killed(scene):
    scene.start()
    scene.until(TROUBLE)
    scene.otelcol.kill()


@case()
def one_client_has_a_bad_token(scene):
    process = scene.start()
    for turn, _ in enumerate(scene.every(0.4)):
        assert scene.call(process, token="expired").status_code == 401
        if turn % 5 == 0:
            scene.call(process)


@case()
def clients_begin_oauth_discovery(scene):
    process = scene.start()
    for _ in scene.every(0.4):
        assert scene.call(process, token=None).status_code == 401


@case()
def long_calls_report_progress(scene):
    process = scene.start()
    scene.call_aside(process, "export", steps=45)
    for _ in scene.every(0.7):
        scene.call_aside(process, "export", steps=8)


@case()
def tasks_run_for_minutes(scene):
    process, running = scene.start(), []
    for _ in scene.every(0.7):
        result = scene.call(process, "train").json()["result"]
        running.append(result["_meta"]["modelcontextprotocol.io/task"])
        if len(running) > 3:
            reply = scene.request(process, "tasks/get", running.pop(0)).json()
            assert reply["result"]["status"] == "completed"


@case(processes=0)
def people_take_their_time(scene):
    async def answer(context, params):
        await asyncio.sleep(7 * MINUTE_S)
        return ElicitResult(action="accept", content={"approved": True})

    async def session():
        async with Client(stdio(scene), mode="legacy", elicitation_callback=answer) as client:
            results = await asyncio.gather(*(client.call_tool("approve") for _ in range(6)))
            assert not any(result.is_error for result in results)

    asyncio.run(session())


@case(processes=0)
def stdio_servers_come_and_go(scene):
    async def session(minutes):
        async with Client(stdio(scene)) as client:
            await client.call_tool("search")
            await asyncio.sleep(minutes * MINUTE_S)

    for minutes in (4, 0, 0):
        asyncio.run(session(minutes))


@case(processes=4)
def three_deploys(scene):
    old = scene.start()
    for turn in range(3):
        scene.until(TROUBLE + 2 * turn)
        new = scene.start()
        old.terminate()
        old = new


@case(processes=5)
def scaling_up_and_then_down_to_nothing(scene):
    processes = []
    for minute in range(5):
        scene.until(1.2 * minute)
        processes.append(scene.start())
    scene.until(11)
    for process in processes:
        process.terminate()


@case(processes=2)
def one_process_is_killed_and_replaced(scene):
    process = scene.start()
    scene.until(TROUBLE)
    process.kill()
    scene.start()


@case()
def one_mishap_of_each_kind_on_a_quiet_server(scene):
    process = scene.start()
    scene.until(TROUBLE)
    scene.call(process, "charge", fail=True)
    scene.call(process, "made_up_by_the_model")
    scene.call(process, "resize", block_s=MINUTE_S / 2)


@case()
def an_idle_night(scene):
    scene.start()


def stdio(scene):
    arguments = [*COMMAND[1:], scene.name, "0", "none"]
    return StdioServerParameters(command=COMMAND[0], args=arguments, env=scene.environment)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """The Collector's own incidents concern every server, so each has a stack to itself."""
    with ExitStack() as running:
        start = running.enter_context
        backend, refusing = start(Collector()), start(Collector())
        refusing.status = 401
        backends = {
            "shared": [backend.endpoint] * 2,
            "doomed": [backend.endpoint] * 2,
            "no backends": [f"http://127.0.0.1:{free_port()}"] * 2,
            "refusing backend": [refusing.endpoint, backend.endpoint],
        }
        stacks, scenes = {}, []
        for stack, endpoints in backends.items():
            directory = tmp_path_factory.mktemp("stack")
            otelcol = start(Otelcol(directory, *endpoints))
            stacks[stack] = FastPrometheus(directory, otelcol)
            for name in (name for name in CASES if CASES[name].stack == stack):
                scenes.append(start(Scene(name, otelcol, directory)))
                scenes[-1].prepare(CASES[name].processes)
        for scene in scenes:
            scene.wait_until_prepared()
        for prometheus in stacks.values():
            start(prometheus)
        for prometheus in stacks.values():
            prometheus.wait_for("sum(up) == 2")
        yield play(scenes, stacks)


def play(scenes, stacks):
    """Return the annotations of each alert that fired, by its case and then by its labels."""
    fired, began = defaultdict(dict), time.time()
    with ThreadPoolExecutor(len(scenes)) as pool:
        for scene in scenes:
            scene.began = began
        plays = [pool.submit(CASES[scene.name].play, scene) for scene in scenes]
        try:
            while time.time() < began + END * MINUTE_S:
                time.sleep(MINUTE_S)  # An alert keeps firing for five minutes.
                for stack, prometheus in stacks.items():
                    for alert in prometheus.api("alerts")["alerts"]:
                        if alert["state"] == "firing":
                            owner = alert["labels"].get(SERVER) if stack == "shared" else stack
                            fired[owner][str(alert["labels"]), alert["activeAt"]] = alert
        finally:
            for scene in scenes:
                scene.is_over.set()
        for each in plays:
            each.result()
    by_case = {
        name: [*fired.pop(name if each.stack == "shared" else each.stack, {}).values()]
        for name, each in CASES.items()
    }
    return SimpleNamespace(alerts=by_case, others=fired, stacks=stacks)


@pytest.mark.parametrize("name", CASES)
def test_an_incident_raises_its_one_alert_and_a_healthy_case_none(played, name):
    raised = [alert["labels"]["alertname"] for alert in played.alerts[name]]
    starts = f'max_over_time(mcp_otel_process_starts_total{{{SERVER}="{name}"}}[1h])'
    seen = played.stacks[CASES[name].stack].values(f"sum({starts})")

    assert raised == ([CASES[name].alert] if CASES[name].alert else [])
    assert seen[()] >= max(1, CASES[name].processes)


def test_nothing_else_fired_and_no_rule_failed(played):
    groups = played.stacks["shared"].api("rules")["groups"]

    assert played.others == {}
    assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("one_tool_blocks_the_loop", "one_tool_blocks_the_loop was blocked by resize for"),
        ("loki_and_tempo_are_down", "cannot deliver logs or traces."),
        ("loki_refuses_everything", "cannot deliver logs."),
    ],
)
def test_an_alert_names_what_is_to_blame(played, name, words):
    (alert,) = played.alerts[name]
    assert words in alert["annotations"]["description"]


def test_a_link_selects_the_server_and_the_tool(played):
    (alert,) = played.alerts["one_tool_blocks_the_loop"]
    link = alert["annotations"]["dashboard_url"]
    assert link.endswith("&var-server=one_tool_blocks_the_loop&var-tool=resize")


def test_an_unknown_name_is_never_a_label(played):
    tools = set(played.stacks["shared"].api(f"label/{TOOL}/values"))
    assert tools & {"_OTHER", "find_by_its_old_name"} == {"_OTHER"}


@pytest.mark.parametrize("name", ["long_calls_report_progress", "tasks_run_for_minutes"])
def test_the_long_calls_were_enough_to_count_as_slow(played, name):
    calls = f'mcp_server_operation_duration_seconds_bucket{{{SERVER}="{name}", le=~"%s"}}'
    slow = f"sum({calls % '.Inf'}) - sum({calls % '5|5.0'})"
    assert played.stacks["shared"].values(slow)[()] >= 10
