"""A stdio server on no SDK. The tool `do` takes the steps that its arguments list.

Each line that it reads goes to the file `journal`, as it came.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

held = []
next_answers = {}


def out(text, times=1, fd=1):
    with open(fd, "wb", closefd=False) as stream:
        for _ in range(times):
            stream.write(text.encode("latin-1"))


def err(text, times=1):
    out(text, times, 2)


def send(**members):
    out(json.dumps({"jsonrpc": "2.0", **members}) + "\n")


def log(level, data, times=1):
    for _ in range(times):
        send(method="notifications/message", params={"level": level, "data": data, "logger": "db"})


def read():
    line = sys.stdin.buffer.readline()
    with Path("journal").open("ab") as journal:
        journal.write(line)
    return line


def ask(method, params):
    send(id="s1", method=method, params=params)
    return {"result": {"content": [], "answer": json.loads(read())}}


def start_child():
    stubborn = "import signal as s, time; s.signal(15, s.SIG_IGN); print(); time.sleep(300)"
    child = subprocess.Popen(
        [sys.executable, "-uc", stubborn], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    )
    child.stdout.readline()
    return {"result": {"pids": [os.getpid(), child.pid]}}


def trap(number):
    signal.signal(number, lambda *_: err(f"caught {number}\n"))


def release():
    while held:
        send(id=held.pop(), result={"content": []})


STEPS = {
    **{step.__name__: step for step in (out, err, log, ask, start_child, trap, release)},
    "answer": lambda answer: answer,
    "answer_next": next_answers.__setitem__,
    "big": lambda size: {"result": {"content": [{"type": "text", "text": "x" * size}]}},
    "close": os.close,
    "environment": lambda: {"result": dict(os.environ)},
    "exit": os._exit,
    "kill": lambda number: os.kill(os.getpid(), number),
    "sleep": time.sleep,
}


def answer(request):
    params = request.get("params")
    match request["method"]:
        case str(method) if method in next_answers:
            return next_answers.pop(method)
        case "initialize" if "protocolVersion" not in params:
            return {"error": {"code": -32602, "message": "Invalid params"}}
        case "subscriptions/listen":
            return None
        case "initialize":
            about = {"name": "puppet", "version": "1.2"}
            capabilities = {"tools": {}, "logging": {}}
            revision = {"protocolVersion": params["protocolVersion"]}
            return {"result": {**revision, "capabilities": capabilities, "serverInfo": about}}
        case "server/discover":
            return {"result": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}}
        case "tools/list":
            return {"result": {"tools": [{"name": "do"}]}}
        case "logging/setLevel" | "ping":
            return {"result": {}}
        case "tools/call" if params["name"] != "do":
            return {"error": {"code": -32602, "message": f"Unknown tool: {params['name']}"}}
        case "tools/call" if "inputResponses" in params:
            return {"result": {"content": [], "given": params}}
        case "tools/call":
            outcome = {"result": {"content": [], "_meta": params.get("_meta", {})}}
            for name, *arguments in params["arguments"].get("steps", ()):
                if name == "hold":
                    return held.append(request["id"])
                outcome = STEPS[name](*arguments) or outcome
            return outcome
    return {"error": {"code": -32601, "message": "Method not found"}}


def response(request):
    is_request = isinstance(request, dict) and "id" in request and "method" in request
    if is_request and (outcome := answer(request)):
        return {"jsonrpc": "2.0", "id": request["id"], **outcome}
    return None


out("".join(sys.argv[1:]))
while line := read():
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        continue
    is_batch = isinstance(message, list)
    if isinstance(message, dict) and message.get("method") == "exit":
        sys.exit(message["params"]["status"])
    if reply := list(filter(None, map(response, message))) if is_batch else response(message):
        out(json.dumps(reply) + "\n")
