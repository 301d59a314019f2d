"""A stdio server on no SDK, with the faults that its arguments name."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

FAULTS = set(sys.argv[1:])
OPT_IN = "io.modelcontextprotocol/logLevel"


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def send(**members):
    write(json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n")


def log(text):
    send(method="notifications/message", params={"level": "info", "data": text})


def record(text):
    with Path("journal").open("a") as journal:
        print(text, file=journal)


def call(params, state):
    record(f"call {params['name']} {json.dumps(params['arguments'])}")
    asked = OPT_IN in params.get("_meta", {})
    state["asked"] = asked or ("sticky" in FAULTS and state.get("asked"))
    if "die-in-tool" in FAULTS:
        sys.exit("out of cheese")
    is_modern = "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {})
    if "input-required" in FAULTS and is_modern:
        return {"resultType": "input_required", "requestState": "1"}
    if "ask" in FAULTS:
        send(id="s1", method="roots/list")
        record(f"answered {json.loads(sys.stdin.readline())['error']['code']}")
    if state["asked"]:
        log("working")
    fails = "error" in FAULTS or ("modern-error" in FAULTS and is_modern)
    return {"content": [{"type": "text", "text": "no such city"}], "isError": fails}


def result(method, params, state):
    if method == "initialize" and "no-legacy" not in FAULTS:
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    if method == "server/discover" and "no-modern" not in FAULTS:
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if method == "tools/list" and "odd-shapes" in FAULTS:
        return {"tools": [7, None, {"name": []}], "nextCursor": "again"}
    if method == "tools/list" and "cursor" in params:
        return {"tools": [{"name": "work"}]}
    if method == "tools/list":
        return {"tools": [{"name": "other"}], "nextCursor": "2"}
    return call(params, state) if method == "tools/call" else None


def serve():
    state = {}
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request:
            continue
        if request["method"] == "server/discover" and "die-on-discover" in FAULTS:
            sys.exit(1)
        if "glued" in FAULTS:
            write(b"loading...")
        if (answer := result(request["method"], request["params"], state)) is None:
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})
        else:
            send(id=request["id"], result=answer)
        if "late" in FAULTS and request["method"] == "tools/call" and not state["asked"]:
            log("too late")


record(f"pid {os.getpid()}")
if "stubborn" in FAULTS:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "child" in FAULTS:
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    record(f"pid {child.pid}")
if "banner" in FAULTS:
    write(b"\x1b[2Jready \xff password=hunter2\n")
    write(b'\n{"level": "info"}\n' + b"[" * 100_000 + b"\n")
if "noisy" in FAULTS:
    sys.stderr.write("noise\n" * 500_000)
if "die" in FAULTS:
    print("no database at postgres://app:hunter2@db/app", file=sys.stderr)
    sys.exit(3)
if "hang" in FAULTS:
    write(b"Enter a key: ")
    threading.Event().wait()
while "flood" in FAULTS:
    write(b"y\n" * 1000)
while "endless-line" in FAULTS:
    write(b"y" * 2**20)
serve()
if "goodbye" in FAULTS:
    print("goodbye")
if "slow-exit" in FAULTS:
    time.sleep(2.5)
if "no-exit" in FAULTS:
    threading.Event().wait()
sys.exit(4 if "bad-exit" in FAULTS else 0)
