"""A server prints when its transport has ended."""

from suite import instrument, new_server

CALLS = []
STOCK = {"stdout": ["goodbye"]}
INTENDED = {
    "why": "Once a stdio transport has started, stdout goes to stderr.",
    "stdout": [],
    "console": ["goodbye"],
}

instrument(new_server()).run()
print("goodbye")
