"""A stdio server on no SDK, with the trouble that its argument names."""

import json
import os
import sys
import time

trouble = sys.argv[1]
if trouble == "variable":
    os.environ["WEATHER_API_KEY"]
elif trouble == "import":
    __import__("a_missing_module")
elif trouble == "usage":
    print("usage: server DATABASE", file=sys.stderr)
    sys.exit(0)
elif trouble == "hang-up":
    print("no token, so goodbye", file=sys.stderr, flush=True)
    os.close(1)
    sys.stdin.read()
    sys.exit(0)
elif trouble == "login":
    print("Please log in at the address in your browser", file=sys.stderr, flush=True)
    time.sleep(120)

for line in sys.stdin:
    request = json.loads(line)
    answer = {"result": {"content": [], "capabilities": {}, "serverInfo": {"name": "its own"}}}
    if trouble == "refusal":
        answer = {"error": {"code": -32603, "message": "the licence has expired"}}
    elif request["method"] == "tools/call" and trouble == "mid-call":
        len(None)
    elif "id" not in request or (request["method"] == "tools/call" and trouble == "hang"):
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
sys.exit(1 if trouble == "untidy" else 0)
