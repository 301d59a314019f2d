"""Small, ordinary programs, each run twice: stock and instrumented. Both must do the same.

To add one, put a file under `programs/`, and say in `STOCK` what it does without mcp-otel:

    STOCK = {"console": ["disk is low"], "files": {"app.log": ["starting", "disk is low"]}}

What it leaves out must be empty, and the exit status 0. `harness.Outcome` lists what is compared,
and `harness.Program` the other constants that a program may set. Where the instrumented run is
meant to differ, `INTENDED` gives the reason and the other values:

    INTENDED = {"why": "Records go to stderr.", "stdout": [], "console": ["ready"]}

Each such reason belongs on the page "What `instrument` changes" too.
"""
