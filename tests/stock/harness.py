"""Read what a program says of itself, run it, and collect what it did."""

import ast
import json
import os
import signal
import socket
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from mcp_otel.process.diagnostics import INTERNAL_ERROR
from tests.conformance.rows import ROWS
from tests.support.collector import Collector
from tests.support.process import StdioHost, environment

PROGRAMS = Path(__file__).parent / "programs"
DEADLINE_S = 20
MAX_DEADLINE_S = 55  # Just short of the host's own, which would leave children behind.
# The first is a stated difference, as our threads count too. The second heads a crash's frames.
_SAID_BY_NEWER_PYTHONS = ("is multi-threaded, use of fork()", "C stack trace")


@dataclass
class Outcome:
    status: int | str = 0
    """The exit status, the name of the signal that ended the program, or "hung"."""
    answers: list = field(default_factory=list)
    """The text of each call's result."""
    notified: list = field(default_factory=list)
    """The log messages that the client was sent."""
    stdout: list = field(default_factory=list)
    """The lines on stdout that are not the protocol's."""
    console: list = field(default_factory=list)
    """The messages on stderr: a record's `event`, or the stated message that a plain line holds."""
    warned: list = field(default_factory=list)
    """The variables of `ENV` that a line of mcp-otel's own names. Its other lines are `console`."""
    notes: list = field(default_factory=list)
    """What the program passed to `note`."""
    files: dict = field(default_factory=dict)
    """The lines of each file in the working directory."""
    environment: dict | None = None
    """How a child's `env -0`, saved in a file of this name, differs from what the program got."""
    shown: list = field(default_factory=list)
    """Those of `HIDDEN` that are anywhere on stderr, or were exported."""


@dataclass
class Program:
    """Each field but `path` is the program's constant of that name, in capitals."""

    path: Path
    stock: dict
    intended: dict | None = None
    calls: list | None = None
    """The tools that a host calls over stdio, in turn. Without them the program is a script."""
    opt_in: str | None = None
    """The level of log messages that the host asks for."""
    stop: str | None = None
    """The signal that the host sends after the calls, in place of closing the input."""
    env: dict = field(default_factory=dict)
    hidden: list = field(default_factory=list)
    """Texts that the application keeps off the console."""
    any_order: bool = False
    """Whether the console's lines may come in any order."""
    collector: str = "live"
    """Or "slow", or "refusing"."""
    sdk: str | None = None
    """The requirement of a conformance row, in place of the installed SDK."""

    def __str__(self):
        return f"{self.path.parent.name}/{self.path.stem}"

    @property
    def python(self):
        if not self.sdk:
            return sys.executable
        return next(row for row in ROWS if row.requirement == self.sdk).python

    def expected(self, instrumented):
        outcome = Outcome(**self.stock)
        if instrumented and self.intended:
            changes = dict(self.intended)
            assert changes.pop("why") and replace(outcome, **changes) != outcome
            outcome = replace(outcome, **changes)
        return replace(outcome, console=sorted(outcome.console)) if self.any_order else outcome


def programs(*, other_sdks):
    found = map(_read, sorted(PROGRAMS.glob("*/*.py")))
    return [program for program in found if bool(program.sdk) == other_sdks]


def _read(path):
    """Evaluate the constants alone, since importing a program would run it."""
    constants = {}
    for node in ast.parse(path.read_bytes()).body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) if name.isupper():
                constants[name] = eval(ast.unparse(node.value), {}, constants)
    return Program(path, **{name.lower(): value for name, value in constants.items()})


def check(program, instrumented, folder):
    """Run the program once, and fail unless it did just what it says."""
    outcome, stderr = run(program, instrumented, folder)
    did, stated = asdict(outcome), asdict(program.expected(instrumented))
    differences = [
        f"{name}: expected {_brief(stated[name])}, got {_brief(did[name])}"
        for name in stated
        if did[name] != stated[name]
    ]
    assert not differences, "\n".join([*differences, "stderr:", stderr[-1500:]])
    assert INTERNAL_ERROR not in stderr


def _brief(value):
    """A long, sorted list is easier to read as counts."""
    if isinstance(value, list) and len(value) > 20 and value == sorted(value):
        value = Counter(value)
    return f"{value!r:.600}"


def run(program, instrumented, folder):
    with _collector(program.collector) as (endpoint, exported):
        env = {
            "INSTRUMENTED": "yes" if instrumented else "no",
            "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
            "PYTHONPATH": str(PROGRAMS),
            "LC_ALL": "C.UTF-8",
            "COLUMNS": "300",  # Or rich would wrap a message.
        } | program.env
        host = StdioHost([program.python, program.path], env, cwd=folder, start_new_session=True)
        with _deadline(host) as passed:
            answers = [] if program.calls is None else _converse(host, program)
            status = host.stop(program.stop and signal.Signals[program.stop])

    files = {path.name: path.read_text("utf-8") for path in folder.iterdir() if path.is_file()}
    console, warned = _sort_out(_messages(host.lines, program), program)
    ending = signal.Signals(-status).name if status < 0 else status
    outcome = Outcome(
        status="hung" if passed.is_set() else ending,
        answers=answers,
        notified=[_text_of(params["data"]) for params in host.logs],
        stdout=[line.decode().removesuffix("\n") for line in host.junk],
        console=console,
        warned=warned,
        notes=files.pop("notes", "").splitlines(),
        environment=_changes(environment(**env), files.pop("environment", None)),
        files={name: text.splitlines() for name, text in files.items()},
        shown=[text for text in program.hidden if text in host.stderr or text.encode() in exported],
    )
    return outcome, host.stderr


class _SlowCollector(Collector):
    def _take(self, signal, body):
        time.sleep(0.15)
        super()._take(signal, body)


@contextmanager
def _collector(kind):
    if kind == "refusing":
        with socket.socket() as deaf:  # Bound, so that the port stays ours, but not listening.
            deaf.bind(("127.0.0.1", 0))
            yield f"http://127.0.0.1:{deaf.getsockname()[1]}", b""
    else:
        with {"live": Collector, "slow": _SlowCollector}[kind]() as collector:
            yield collector.endpoint, collector.raw


@contextmanager
def _deadline(host):
    """End the program and its children when time is up, and whatever is left of them at the end."""
    passed = threading.Event()

    def end_group():
        with suppress(ProcessLookupError):
            os.killpg(host.popen.pid, signal.SIGKILL)

    def time_up():
        passed.set()
        end_group()

    crowding = max(1, os.getloadavg()[0] / os.cpu_count())
    timer = threading.Timer(min(DEADLINE_S * crowding, MAX_DEADLINE_S), time_up)
    timer.start()
    try:
        yield passed
    finally:
        timer.cancel()
        end_group()
        host.clean_up(check=False)


def _converse(host, program):
    answers = []
    with suppress(AssertionError, BrokenPipeError):  # It is gone, and the outcome will show that.
        host.handshake()
        if program.opt_in:
            host.request("logging/setLevel", {"level": program.opt_in})
        for tool in program.calls:
            message = host.call(tool).message
            if "error" in message:
                answers.append(f"error: {message['error']['message']}")
            else:
                text = "".join(block["text"] for block in message["result"]["content"])
                answers.append(f"isError: {text}" if message["result"].get("isError") else text)
    return answers


def _text_of(data):
    return data["msg"] if isinstance(data, dict) else data


def _messages(lines, program):
    """Drop what only dresses a message: a formatter's additions, and a traceback's frames."""
    stated = [*program.stock.get("console", ()), *(program.intended or {}).get("console", ())]
    for line in lines:
        if line.startswith('{"timestamp"'):
            record = json.loads(line)
            yield str(record["event"])
            if "exception.type" in record:
                yield f"{record['exception.type']}: {record.get('exception.message')}"
        elif held := [message for message in stated if message in line]:
            yield max(held, key=len)
        elif any(words in line for words in _SAID_BY_NEWER_PYTHONS):
            continue
        elif line and not line.startswith(("  ", "Traceback (most recent call last)")):
            yield line


def _sort_out(messages, program):
    """Set our warnings of the program's variables apart, and drop those of a planned outage."""
    console, warned = [], []
    for message in messages:
        ours = message.startswith("mcp-otel: ")
        if ours and (names := [name for name in program.env if name in message]):
            warned += names
        elif not (ours and program.collector == "refusing"):
            console.append(message)
    return sorted(console) if program.any_order else console, warned


def _changes(given, listing):
    if listing is None:
        return None
    seen = dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
    return {name: seen.get(name) for name in given | seen if given.get(name) != seen.get(name)}
