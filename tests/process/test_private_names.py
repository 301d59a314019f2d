"""Every private name of another package that the source relies on is in the patch table."""

import ast
import re
from pathlib import Path

import pytest

import mcp_otel
from mcp_otel.process import patch_table

SOURCE = Path(mcp_otel.__file__).parent
PRIVATE = re.compile(r"\b_[A-Za-z]\w*|\b__pydantic_private__")
# A named tuple's methods are public, and the rest are words of ours or of the protocol.
NOT_UPSTREAM = re.compile(
    r"_(replace|asdict|fields|field_defaults|meta|OTHER)$|_mcp_otel|_MCP_OTEL"
)


def defined_in(source):
    own = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                own.add(name)
            case ast.Name(name, ast.Store()) | ast.Attribute(ast.Name("self"), name, ast.Store()):
                own.add(name)
    return own


def private_names(source, inherited=()):
    """Return the private names that a module uses, less those that it defines or inherits."""
    used, fragments = set(), set()
    for node in ast.walk(ast.parse(source)):  # A node comes before its children.
        match node:
            case ast.Attribute(ast.Name("self"), name) if name in inherited:
                pass
            case ast.Attribute(_, name) | ast.keyword(str(name)):
                used.add(name)
            case ast.Import(aliases):
                used |= {alias.name for alias in aliases}
            case ast.ImportFrom(module, aliases) if not str(module).startswith("mcp_otel"):
                used |= {f"{module}.{alias.name}" for alias in aliases}
            case ast.JoinedStr(parts):
                fragments |= {part for part in parts if "." not in ast.unparse(part)}
            case ast.Call(ast.Attribute(_, "endswith" | "removesuffix")):
                fragments |= set(ast.walk(node))
            case ast.Constant(str(text)) if node not in fragments:
                used.update(re.findall(r"^[\w.:]+$", text))
    found = set(PRIVATE.findall(" ".join(used))) - defined_in(source)
    return {name for name in found if not NOT_UPSTREAM.match(name)}


def listed_names():
    rows = []
    for name, value in vars(patch_table).items():
        if isinstance(value, patch_table.Feature):
            rows += [*value.patched, *value.used]
        elif name.isupper() and isinstance(value, str | tuple):
            rows.append(str(value))
    return set(PRIVATE.findall(" ".join(rows)))


def test_each_private_name_of_another_package_is_in_the_patch_table():
    listed, missing = listed_names(), set()
    # The codemod's private names are ones that it writes into the user's code.
    paths = set(SOURCE.rglob("*.py")) - set(SOURCE.glob("migrate/**/*.py"))
    for folder in {path.parent for path in paths}:
        sources = {path: path.read_text(encoding="utf-8") for path in folder.glob("*.py")}
        of_our_base_classes = set().union(*map(defined_in, sources.values()))
        for path, source in sources.items():
            names = private_names(source, of_our_base_classes) - listed
            missing |= {f"{path.relative_to(SOURCE)}: {name}" for name in names}

    assert missing == set()


@pytest.mark.parametrize(
    "source",
    [
        "server._hidden",
        "server._hidden = 1",
        "self._hidden.run()",
        "getattr(server, '_hidden', None)",
        "vars(server)['_hidden']",
        "make(_hidden=1)",
        "import sdk._hidden",
        "from sdk import _hidden",
        "from sdk._hidden import thing",
        "import_module('sdk._hidden')",
        "import_module(f'{sdk}._hidden')",
    ],
)
def test_the_scan_sees_each_way_to_reach_a_private_name(source):
    assert private_names(source) == {"_hidden"}
