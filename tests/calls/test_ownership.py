"""Only the `calls` package assigns to a `Call`, and a `Message` cannot be assigned to at all."""

import ast
from pathlib import Path

import pytest

import mcp_otel
from mcp_otel.calls.call import Call
from mcp_otel.calls.message import Message
from mcp_otel.core.request import Server

PACKAGE = Path(mcp_otel.__file__).parent
MESSAGE = Message(Server(), "ping")
FIELDS = {name for name in dir(Call(MESSAGE)) if not name.startswith("_")}
WAYS_TO_A_CALL = ("mcp_otel.calls", "mcp_otel.core.request", "mcp_otel.proxy.observing")


def assignments(source):
    """Return each assignment to a field that a `Call` has, in a module that could hold one."""
    nodes = list(ast.walk(ast.parse(source)))
    imported = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    if not any(module.startswith(WAYS_TO_A_CALL) for module in imported):
        return []
    return [
        ast.unparse(node)
        for node in nodes
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load)
        if node.attr in FIELDS and ast.unparse(node.value) != "self"
    ]


def test_nothing_outside_calls_assigns_to_a_call():
    outside = [path for path in PACKAGE.rglob("*.py") if PACKAGE / "calls" not in path.parents]
    found = {
        f"{path.relative_to(PACKAGE).as_posix()}: {target}"
        for path in outside
        for target in assignments(path.read_text(encoding="utf-8"))
    }

    assert found == set()


@pytest.mark.parametrize(
    "statement", ["call.done = True", "x.call.waited_s += 1", "a, it.tool = 1, 2", "del call.span"]
)
def test_the_search_finds_every_form_of_assignment(statement):
    assert assignments(f"from mcp_otel.calls.call import Call\n{statement}")


def test_a_message_is_frozen():
    with pytest.raises(AttributeError):
        MESSAGE.method = "tools/list"
