import re
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.cli.commands import DEADLINE_S, Running, run

pytestmark = pytest.mark.slow

SERVERS = Path(__file__).parent / "servers"
OFFICIAL = (sys.executable, SERVERS / "official.py")
FORECAST = ("--timeout", 90, "--tool", "forecast", "--arguments", '{"city": "Oslo"}')


@pytest.fixture
def check(tmp_path):
    def check(*faults, options=()):
        server = (sys.executable, SERVERS / "scripted.py", *faults)
        return run("check", *options, "--", *server, cwd=tmp_path)

    return check


@pytest.fixture
def journal(tmp_path):
    def journal(kind):
        return re.findall(rf"^{kind} (.*)", (tmp_path / "journal").read_text(), re.MULTILINE)

    return journal


def failures(done):
    found = re.findall(r"^  FAIL  (.*)", done.stdout, re.MULTILINE)
    assert done.returncode == (1 if found else 0), done.stdout + done.stderr
    return found


def assert_fails(done, pattern, times=2):
    assert [bool(re.match(pattern, line)) for line in failures(done)] == [True] * times, done.stdout


def assert_all_ended(pids):
    assert pids
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(int(pid))
            if process.status() != psutil.STATUS_ZOMBIE:
                process.wait(10)


def test_a_sound_server_passes_in_both_eras_and_no_tool_is_called(check, journal):
    done = check()

    assert failures(done) == []
    assert re.findall("ok    it speaks (.*)", done.stdout) == ["2025-06-18", "2026-07-28"]
    assert done.stdout.count("it lists 2 tools") == 2
    assert done.stdout.count("no tool ran; name one with --tool") == 2
    assert journal("call") == []


def test_the_named_tool_is_called_with_the_opt_in_and_without(check, journal):
    done = check(options=("--tool", " Work ", "--arguments", '{"n": 1}'))

    assert failures(done) == []
    assert journal("call") == ['work {"n": 1}'] * 4
    assert done.stdout.count("1 log notification came with the opt-in, and none without") == 2


def test_a_tool_that_is_not_listed_is_not_called(check, journal):
    done = check(options=("--tool", "wrok"))

    assert_fails(done, "it has no tool 'wrok', so nothing was called. Nearest: work")
    assert journal("call") == []


def test_a_tool_error_is_shown_as_a_limit_of_the_check(check):
    done = check("error", options=("--tool", "work"))

    assert "work did not succeed, so it may not have logged: no such city" in done.stdout
    assert done.stdout.endswith("No problems found, but work did not succeed.\n")
    assert "MCP_OTEL_LOG_FORMAT" not in done.stdout


def test_a_request_from_the_server_is_declined_rather_than_left_waiting(check, journal):
    assert failures(check("ask", options=("--tool", "work"))) == []
    assert journal("answered") == ["-32601"] * 4


def test_a_call_that_breaks_only_in_the_new_era_fails(check):
    done = check("modern-error", options=("--tool", "work"))

    assert_fails(done, "work works in the earlier era and breaks on 2026-07-28: no such", times=1)


@pytest.mark.parametrize("faults", [["error"], ["input-required"], ["modern-error", "no-modern"]])
def test_a_call_that_the_new_era_is_not_to_blame_for_passes(check, faults):
    assert failures(check(*faults, options=("--tool", "work"))) == []


@pytest.mark.parametrize(
    "tool, method", [("confirm", "elicitation/create"), ("summarize", "sampling/createMessage")]
)
def test_a_tool_that_asks_the_client_directly_fails(tool, method):
    done = run("check", "--timeout", 90, "--tool", tool, "--", *OFFICIAL)

    assert f"FAIL  {tool} breaks on 2026-07-28, where a server cannot send {method}" in done.stdout


@pytest.mark.parametrize("fault", ["sticky", "late"])
def test_a_notification_without_the_opt_in_fails(check, fault):
    done = check(fault, options=("--tool", "work"))

    assert_fails(done, "1 log notification came without the opt-in")


def test_junk_is_counted_and_quoted_as_inert_text_without_secrets(check):
    done = check("banner")

    assert_fails(done, "junk on stdout: 4 lines")
    assert r"> \x1b[2Jready \xff password=[REDACTED]" in done.stdout
    assert "> (an empty line)" in done.stdout


@pytest.mark.parametrize("fault, sample", [("glued", "> loading...{"), ("goodbye", "> goodbye")])
def test_junk_in_front_of_a_message_or_at_exit_is_found(check, fault, sample):
    done = check(fault)

    assert_fails(done, "junk on stdout")
    assert sample in done.stdout


@pytest.mark.parametrize("fault", ["no-legacy", "no-modern", "die-on-discover"])
def test_one_era_is_enough(check, fault):
    done = check(fault)

    assert failures(done) == []
    assert done.stdout.count("it does not speak") == 1


def test_a_server_of_neither_era_fails(check):
    assert_fails(check("no-legacy", "no-modern"), "it accepts neither opening", times=1)


def test_endless_pages_of_odd_tools_end(check):
    assert "only the first 100 pages" in check("odd-shapes").stdout


def test_a_flood_on_stderr_is_no_problem(check):
    assert failures(check("noisy")) == []


def test_a_slow_exit_fails(check):
    assert_fails(check("slow-exit", "no-modern"), "slow exit", times=1)


def test_an_unclean_exit_fails(check):
    assert_fails(check("bad-exit"), "it exited with status 4")


def test_a_server_that_will_not_exit_is_ended_with_its_children(check, journal):
    done = check("no-exit", "stubborn", "child", "no-modern")

    assert_fails(done, "slow exit: still running 5 s", times=1)
    assert_all_ended(journal("pid"))


@pytest.mark.parametrize("faults", [["die"], ["die", "child"]])
def test_a_server_that_dies_is_reported_with_its_last_words(check, journal, faults):
    done = check(*faults, options=("--timeout", 10 * DEADLINE_S))

    assert_fails(done, "it exited with status 3 before answering initialize", times=1)
    assert "> no database at postgres://app:[REDACTED]@db/app" in done.stdout
    assert_all_ended(journal("pid"))


def test_a_server_that_dies_in_a_tool_is_not_started_again(check, journal):
    done = check("die-in-tool", options=("--tool", "work"))

    assert_fails(done, "it exited with status 1 before answering tools/call", times=1)
    assert len(journal("pid")) == 1


@pytest.mark.parametrize("fault, sample", [("hang", "> Enter a key:"), ("flood", "> y")])
def test_a_server_that_hangs_gets_its_verdict_at_the_timeout(check, journal, fault, sample):
    done = check(fault, options=("--timeout", " 4S "))

    assert failures(done)[0].startswith("it hangs: no answer to initialize within 4 s")
    assert sample in done.stdout
    assert_all_ended(journal("pid"))


def test_an_endless_line_is_refused_at_the_limit(check):
    done = check("endless-line", options=("--timeout", 10 * DEADLINE_S))

    assert_fails(done, "it wrote a line of over 16 MiB", times=1)


def test_stopping_the_check_ends_the_server(tmp_path, monkeypatch, journal):
    monkeypatch.chdir(tmp_path)
    server = (sys.executable, SERVERS / "scripted.py", "no-exit")
    with Running("check", "--", *server) as running:
        running.wait_for("it lists 2 tools")

        running.process.terminate()

        assert running.finish() == 130
    assert_all_ended(journal("pid"))


def opt_in_verdicts(done):
    assert done.stdout.count("ok    forecast succeeded") == 2, done.stdout
    return re.findall(r"(\w+) +1 log notification came (with(?:out)?) the opt-in", done.stdout)


def test_the_stock_sdk_keeps_the_opt_in_rule_in_the_new_era_only_and_sends_nothing(collector):
    done = run("check", *FORECAST, "--", *OFFICIAL, OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint)

    assert opt_in_verdicts(done) == [("FAIL", "without"), ("ok", "with")]
    assert "note  it sent no telemetry" in done.stdout


def test_an_instrumented_server_keeps_the_rule_in_both_eras_and_its_spans_arrive(collector):
    command = ("check", *FORECAST, "--", *OFFICIAL, "instrument")

    done = run(*command, OTEL_EXPORTER_OTLP_ENDPOINT=collector.endpoint)

    assert opt_in_verdicts(done) == [("ok", "with"), ("ok", "with")]
    assert f"ok    it sent {len(collector.spans)} spans, passed on to" in done.stdout
    assert len(collector.named("tools/call forecast")) == 4


@pytest.mark.parametrize(
    "arguments, sentence",
    [
        (["--"], "give the server's command after --"),
        (["--tool", "work"], "give the server's command after --"),
        (["--arguments", "{}", "--", "server"], "--arguments needs --tool"),
        (["--tool", "a", "--arguments", "[1]", "--", "server"], "give a JSON object"),
        (["--tool", "a", "--arguments", "{a: 1}", "--", "server"], "give a JSON object"),
        (["--tool", "a", "--arguments", "[" * 99_999, "--", "server"], "nested too deeply"),
        (["--header", "A: b", "--", "server"], "--header needs a URL"),
        (["http://127.0.0.1:port"], "the URL is malformed"),
        (["--header", "sesame", "--", "server"], "give a name and an ASCII value"),
        (["--timeout", "nan", "--", "server"], "give more than 0"),
        (["--", "python no-such-server.py"], "cannot start 'python no-such-server.py'"),
    ],
)
def test_a_mistake_gets_a_sentence(arguments, sentence):
    done = run("check", *arguments)

    assert done.returncode == 2
    assert sentence in done.stderr
