import json
import re
import signal
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.cli.commands import DEADLINE_S, Running, refusing_endpoint, run
from tests.cli.test_check_server import assert_all_ended

pytestmark = pytest.mark.slow

SERVE = """
import json, os, sys
def serve(modern=False, on_list=lambda: {"result": {"tools": []}}):
    for line in sys.stdin:
        request = json.loads(line)
        with open("methods", "a") as methods:
            print(request["method"], file=methods)
        opening = {"protocolVersion": "2025-06-18", "supportedVersions": ["2026-07-28"]}
        answer = {"error": {"code": -32601, "message": "No such method"}}
        if request["method"] == ("server/discover" if modern else "initialize"):
            answer = {"result": {**opening, "capabilities": {"tools": {}}}}
        elif request["method"] == "tools/list":
            answer = on_list()
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""
STUBBORN = """
import signal, subprocess, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen([sys.executable, "-ISc", "import time; time.sleep(600)"])
print("Please sign in at https://example.test/device", file=sys.stderr, flush=True)
with open("pids.new", "w") as pids:
    print(os.getpid(), child.pid, file=pids)
os.rename("pids.new", "pids")
time.sleep(600)
"""


def entry(source="serve()", *args, **keys):
    return {"command": sys.executable, "args": ["-ISc", SERVE + source, *args], **keys}


def host_file(folder, name="mcp.json", **servers):
    (path := folder / name).write_text(json.dumps({"mcpServers": servers}))
    return path


def told(done, name):
    found = re.search(rf"(?m)^{name}: (.*(\n  .*)*)", done.stdout)
    assert found, done.stdout + done.stderr
    return re.sub(r"\n +(> )?", " ", found[1])


class Website(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.paths.append(self.path)
        result = {"protocolVersion": "2025-06-18", "capabilities": {}}
        body = json.dumps({"jsonrpc": "2.0", "id": request.get("id"), "result": result}).encode()
        is_known = self.headers["Authorization"] == "Bearer sesame"
        self.send_response(307 if self.path == "/moved" else 200 if is_known else 401)
        self.send_header("Location", f"http://localhost:{self.server.server_port}/elsewhere")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def troubles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("troubles")
    (folder / "inner").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), Website) as site, refusing_endpoint() as refusing:
        site.paths, url = [], f"http://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, daemon=True).start()
        key = {"Authorization": "Bearer sesame"}
        path = host_file(
            folder,
            login=entry(STUBBORN),
            old=entry(),
            new=entry("serve(modern=True)"),
            placed=entry(
                "assert os.getcwd().endswith('inner') and os.environ['A'] == 'b'; serve()",
                cwd="inner",
                env={"A": "${FROM_SHELL}"},
            ),
            relay=entry("serve()", "Authorization:${AUTH}", env={"AUTH": "Bearer abc"}),
            missing={"command": "no-such-npx", "env": {"PATH": str(folder / "inner")}},
            joined={"command": f"{sys.executable} server.py"},
            lost=entry(cwd="gone"),
            imports=entry("import no_such_module"),
            variable=entry("os.environ['WEATHER_KEY']"),
            unset=entry("sys.exit('bad key')", env={"KEY": "${NOT_SET_ANYWHERE}"}),
            banner=entry("print('Weather 1.0 \\x07'); serve()"),
            leaky=entry(
                'sys.exit(f\'tried {os.environ["TOKEN"]} {os.environ["X"]} {sys.argv[2]}\')',
                "--api-key",
                "opensesame",
                env={"TOKEN": "swordfish", "X": "hunter2hunter2"},
            ),
            dies=entry("serve(on_list=lambda: 1 / 0)"),
            unlisted=entry("serve(on_list=lambda: {'error': {'code': 1, 'message': 'no db'}})"),
            off=entry("open('ran', 'w')", disabled=True),
            asks=entry("open('ran', 'w')", env={"KEY": "${input:key}"}),
            far=entry("open('ran', 'w')", remote=True),
            dotenv=entry(envFile="gone.env"),
            empty={},
            nul=entry(env={"A": "\0"}),
            remote={"url": f"{url}/mcp", "headers": key},
            expired={"url": f"{url}/mcp", "headers": {"Authorization": "Bearer stale"}},
            oauth={"url": f"{url}/mcp"},
            moved={"url": f"{url}/moved", "headers": key},
            sse={"type": "sse", "url": f"{url}/events"},
            down={"url": f"{refusing}/mcp"},
            malformed={"url": "http://[/mcp"},
        )
        before = path.read_bytes()
        done = run("check", path, "--timeout", 5, FROM_SHELL="b")
        site.shutdown()
    assert path.read_bytes() == before
    return done, folder, site.paths


@pytest.mark.parametrize(
    "name, pattern",
    [
        ("working", "new, old, placed, relay, remote$"),
        ("login", "never started: was stopped after .* handshake: .*Please sign in at https://"),
        ("missing", "never started: could not be run: .*'no-such-npx' is not on .*PATH=.*inner"),
        ("joined", "never started: could not be run: .*a whole command line. Give .* alone"),
        ("lost", "never started: could not be run: .*its working folder"),
        ("imports", "never started: exited with status 1 .*ModuleNotFoundError: .*no_such_module"),
        ("variable", "never started: exited with status 1 .*KeyError: 'WEATHER_KEY'"),
        ("unset", r"never started: .*bad key.* no value for \$\{NOT_SET_ANYWHERE\}"),
        ("banner", r"working, but it wrote a line that is not JSON-RPC .*Weather 1.0 \\x07"),
        ("leaky", r"never started: .*tried( \[REDACTED\]){3}"),
        ("dies", "died: exited with status 1: .*ZeroDivisionError"),
        ("unlisted", "failing: it cannot list its tools: .*no db"),
        ("off", "not tried: it is disabled"),
        ("asks", r"not tried: only the host can fill in \$\{input:key\}"),
        ("far", "not tried: the host starts it on another machine"),
        ("dotenv", "never started: its envFile gone.env cannot be read"),
        ("empty", "never started: it has no command"),
        ("nul", "never started: could not be run: .*null"),
        ("expired", "never started: it refused its headers with HTTP 401"),
        ("oauth", "reached, but not tried further: it answers HTTP 401"),
        ("moved", "never started: no answer to initialize: .*HTTP 307"),
        ("sse", "not tried"),
        ("down", "never started: no answer to initialize: "),
        ("malformed", "never started: "),
    ],
)
def test_each_entry_gets_a_true_line(troubles, name, pattern):
    assert re.match(pattern, told(troubles[0], name)), troubles[0].stdout


def test_it_fails_calls_no_tool_and_leaves_no_process(troubles):
    done, folder, paths = troubles

    assert done.returncode == 1
    assert "6 working, 17 failed, 5 not tried." in done.stdout
    assert "tools/call" not in (folder / "methods").read_text()
    assert not (folder / "ran").exists()
    assert set(paths) == {"/mcp", "/moved"}
    assert_all_ended((folder / "pids").read_text().split())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signal to send for Ctrl-C")
def test_ctrl_c_leaves_no_process_even_if_pressed_twice(tmp_path):
    with Running("check", host_file(tmp_path, login=entry(STUBBORN)), "--timeout", 600) as check:
        deadline = time.monotonic() + DEADLINE_S
        while not (tmp_path / "pids").exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)
        check.process.send_signal(signal.SIGINT)
        time.sleep(0.5)
        check.process.send_signal(signal.SIGINT)

        assert check.finish() == 130
    assert_all_ended((tmp_path / "pids").read_text().split())


def test_wrapped_and_instrumented_entries_record_nothing(tmp_path):
    history, state = tmp_path / "history", {"XDG_STATE_HOME": str(tmp_path / "state")}
    env = {"MCP_OTEL_HISTORY": str(history)}
    official = str(Path(__file__).parent / "servers/official.py")
    instrumented = ["-m", "mcp_otel", "run", "--", sys.executable, official]
    ours = {"command": sys.executable, "args": instrumented, "env": env}
    reader = {"command": sys.executable, "args": ["-m", "mcp_otel", "serve"]}
    path = host_file(tmp_path, plain=entry(env=env), ours=ours, reader=reader)
    assert "it runs `mcp-otel serve`" in run("wrap", path, **state).stdout
    assert json.loads(path.read_text())["mcpServers"]["reader"] == reader

    done = run("check", "--timeout", 90, path, **state)

    assert (done.returncode, told(done, "working")) == (0, "ours, plain, reader"), done.stdout
    assert not history.exists()


def test_a_wrapped_entry_that_is_not_recorded_is_named(tmp_path):
    path, state = host_file(tmp_path, plain=entry()), {"XDG_STATE_HOME": str(tmp_path / "state")}
    run("wrap", path, **state)
    servers = json.loads(path.read_text())["mcpServers"]
    servers["plain"]["env"]["_MCP_OTEL_PYTHON"] = str(tmp_path / "pruned")
    host_file(tmp_path, **servers)

    assert told(run("check", path, **state), "plain").startswith("working, but it is not being rec")
    assert f"plain (in {path}) is not being recorded" in run("check", **state).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Windows programs need the whole environment")
def test_claude_desktop_s_servers_lack_the_shell_s_variables(tmp_path):
    path = host_file(tmp_path, "claude_desktop_config.json", a=entry("os.environ['KEY']; serve()"))

    assert "KeyError: 'KEY'" in told(run("check", path, KEY="set"), "a")


def test_an_accent_reaches_the_server_in_an_ascii_locale(tmp_path):
    source = "assert os.fsencode(os.environ['CITY']) == b'Malm\\xc3\\xb6'; serve()"
    path = host_file(tmp_path, a=entry(source, env={"CITY": "Malmö"}))

    done = run("check", path, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")

    assert told(done, "working") == "a"


@pytest.mark.parametrize(
    "text, sentence",
    [(None, "No such file"), ('{\n"mcpServers": {"a": }}', "line 2"), ("{}", "lists no server")],
)
def test_a_file_that_cannot_be_read_gets_a_sentence(tmp_path, text, sentence):
    if text:
        (tmp_path / "mcp.json").write_text(text)

    done = run("check", tmp_path / "mcp.json")

    assert done.returncode == 2
    assert sentence in done.stderr
