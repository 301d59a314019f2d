"""Where the logger is defined, and which bytes of a file must not change."""

import ast
import codecs
import os
import subprocess
import sys

import pytest

from tests.migrate.workspace import BINDING, FASTMCP, tool

BEFORE, AFTER = tool("await ctx.info(x)"), tool("log.info(x)")
UNTYPED_BEFORE, UNTYPED_AFTER = tool("await ctx.info(x)", "ctx"), tool("log.info(x)", "ctx")


def test_44_many_calls_share_one_binding(project):
    assert project.rewritten(FASTMCP + BEFORE * 3) == FASTMCP + BINDING + AFTER * 3


def test_44_the_binding_comes_before_a_call_that_runs_at_import(project):
    early = "from fastmcp.server.dependencies import get_context\n"

    after = project.rewritten(f"{early}get_context().info(1)\nimport os\n")

    assert after == f"{early}{BINDING}log.info(1)\nimport os\n"


def test_44_the_binding_comes_before_a_call_on_the_line_of_an_import(project):
    early = "from fastmcp.server.dependencies import get_context"

    after = project.rewritten(f"{early}; get_context().info(1)\n")

    assert after == f"{BINDING}\n\n{early}; log.info(1)\n"


HEADER = '#!/usr/bin/env python\n# coding: utf-8\n# Licence.\n"""Doc."""\n'
PLACES = {
    "45-header": (HEADER + "from __future__ import annotations\n", BINDING, ""),
    "45-docstring-only": (HEADER, "\n" + BINDING, ""),
    "45-comments-only": ("#!/usr/bin/env python\n# coding: utf-8\n", BINDING + "\n\n", ""),
    "45-comment-on-the-code": ("# Licence.\n\n", BINDING + "\n\n", "# A tool.\n@tool\n"),
    "45-nothing": ("", BINDING + "\n\n", ""),
    "46-try": ("try:\n    import a\nexcept ImportError:\n    a = None\n", "\n" + BINDING, ""),
    "46-type-checking": ("import a\nif TYPE_CHECKING:\n    import b\n", "\n" + BINDING, ""),
    "46-after-statements": ("import sys\nsys.path.append('.')\nimport a\n", BINDING, "b = 1\n"),
    "46-after-a-function": ("import a\n", BINDING, "def f(): pass\nimport b\n"),
    "46-semicolon": ("import a; b = (\n    1\n)\n", "\n" + BINDING, ""),
}


@pytest.mark.parametrize(("above", "added", "below"), PLACES.values(), ids=PLACES)
def test_the_binding_goes_after_the_header_and_the_imports(project, above, added, below):
    project.write("app.py", FASTMCP)

    after = project.rewritten(above + below + UNTYPED_BEFORE)

    assert after == above + added + below + UNTYPED_AFTER
    assert ast.get_docstring(ast.parse(after)) == ast.get_docstring(ast.parse(above))


TAKEN = {
    "47-parameter": "async def add_rule(ctx: Context, log: bool = False): pass",
    "48-logging": "log = logging.getLogger(__name__)",
    "48-import": "from math import log",
    "48-function": "def log(): pass",
    "48-loop": "for log in logs: pass",
    "48-star": "from helpers import *",
    "48-except": "try: pass\nexcept OSError as log: pass",
    "48-match": "match x:\n    case {**log}: pass",
    "48-only-read": "def f(): return log",
    "50-never-bridged": "import mcp_otel\nlog = mcp_otel.get_logger(__name__, client=False)",
}


@pytest.mark.parametrize("existing", TAKEN.values(), ids=TAKEN)
def test_a_name_in_use_is_not_taken(project, existing):
    after = project.rewritten(f"{FASTMCP}{existing}\n{BEFORE}")

    assert after.endswith("    mcp_log.info(x)\n")
    assert after.count("\nmcp_log = mcp_otel.get_logger(__name__)\n") == 1
    assert after.count("import mcp_otel") == 1
    assert existing.splitlines()[-1] in after


def test_the_second_choice_and_the_package_name_can_be_taken_too(project):
    after = project.rewritten(f"{FASTMCP}log = mcp_log = mcp_otel = 1\n{BEFORE}")

    assert "import mcp_otel as _mcp_otel\n\nmcp_log2 = _mcp_otel.get_logger(__name__)\n" in after


def test_the_name_does_not_leak_into_a_module_that_imports_everything(project):
    project.write("main.py", "log = 1\nfrom server import *\n")

    assert project.rewritten(FASTMCP + BEFORE).endswith("    _mcp_log.info(x)\n")


def test_the_name_does_not_hide_a_submodule(project):
    project.write("pkg/log.py", "")

    assert project.rewritten(FASTMCP + BEFORE, "pkg/__init__.py").endswith(" mcp_log.info(x)\n")


@pytest.mark.parametrize("other", ["from loguru import logger\n", "import logging\n"])
def test_49_another_logger_stays_beside_the_new_one(project, other):
    rest = "" if "loguru" in other else "logger = logging.getLogger(__name__)\n"

    after = project.rewritten(FASTMCP + other + rest + BEFORE)

    assert after == FASTMCP + other + BINDING + rest + AFTER


@pytest.mark.parametrize(
    "existing", [BINDING, "from mcp_otel import get_logger\nlog = get_logger('tools')\n"]
)
def test_50_an_existing_logger_is_reused(project, existing):
    assert project.rewritten(FASTMCP + existing + BEFORE) == FASTMCP + existing + AFTER


def test_50_an_existing_logger_that_a_parameter_hides_is_not_reused(project):
    after = project.rewritten(FASTMCP + BINDING + tool("await ctx.info(x)", "ctx: Context, log"))

    assert after.endswith("    mcp_log.info(x)\n")


@pytest.mark.slow
def test_51_text_is_unchanged_under_an_ascii_locale(project):
    body = 'é = "日本語"; {}.info(f"{{é}} 🙂")'
    project.write("sérver.py", FASTMCP + tool(body.format("await ctx")))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    command = [sys.executable, "-m", "mcp_otel", "migrate", "."]
    subprocess.run(command, env=os.environ | ascii_only, check=True, capture_output=True)

    assert project.read("sérver.py") == FASTMCP + BINDING + tool(body.format("log"))


SAVED_AS = {
    "52-crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "52-cr": lambda text: text.replace("\n", "\r").encode(),
    "52-bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "52-latin-1": lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    "52-tabs": lambda text: text.replace("    ", "\t").encode(),
    "52-no-final-newline": lambda text: text.rstrip().encode(),
    "52-form-feed": lambda text: text.replace("async", "\f\n# \u2028\nasync").encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_keeps_the_way_it_was_saved(project, save):
    body = 'a = "é"; {}.info(  # café\n    """x\n""",\n)'

    after = project.rewritten(save(FASTMCP + tool(body.format("await ctx"))))

    assert after == save(FASTMCP + BINDING + tool(body.format("log")))


def test_52_mixed_line_ends_stay_mixed(project):
    after = project.rewritten(f"{FASTMCP}a = 1\r\n{BEFORE}".encode())

    assert after == f"{FASTMCP}{BINDING}a = 1\r\n{AFTER}".encode()


NEWER = """\
type Row[T] = (
    dict[str, T]
)

type Ctx = Context | None
TEXT = '''

type Not = a statement

'''

try: pass

except OSError: pass

class Box[
    T: int,
]:
    async def f[U](self, ctx: Ctx, d):
        a = f"é{d["k"]}"; @.info(f"{d["é"]}" "!")
        @.error(f"{
            d["k"]
        }"); @.debug(t"{a}")
        try: pass
        except OSError, ValueError: @.info(a)
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_53_syntax_newer_than_this_python_is_handled(project, newline):
    def saved(text):
        return text.replace("\n", newline).encode()

    path = project.write("server.py", saved(FASTMCP + NEWER.replace("@", "await ctx")))

    assert project.migrate().listed == []
    assert path.read_bytes() == saved(FASTMCP + BINDING + NEWER.replace("@", "log"))
    assert project.migrate().changed == []


BROKEN = {
    "54-syntax": (b"import os\ndef f(:\n", 2, "does not parse"),
    "54-python-2": (b"print 'x'\n", 1, "does not parse"),
    "54-undecodable": (b"\n\n\na = '\xe9'\n", 1, "cannot be decoded"),
    "54-unknown-coding": (b"# coding: klingon\n", 1, "cannot be decoded"),
    "54-utf-16": ("a = 1\n".encode("utf-16"), 1, "cannot be decoded"),
    "54-null": (b"a = 1\0\n", 1, "null bytes"),
    "brackets": (b"a = " + b"(" * 500 + b")" * 500, 1, "too many nested"),
    "deep": (b"a = " + b"-" * 50_000 + b"1", 1, "nested more deeply"),
    "deep-after-newer-syntax": (b"x = t''\na = " + b"-" * 50_000 + b"1", 1, ""),
    "large": (b"#" * 5_000_001, 1, "limit of 5,000,000 bytes"),
}


@pytest.mark.parametrize(("content", "line", "reason"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_is_named_and_the_others_are_done(project, content, line, reason):
    broken = project.write("broken.py", content)
    project.write("server.py", FASTMCP + BEFORE)

    report = project.migrate()

    (error,) = report.listed
    assert (error.path, error.line, error.status) == ("broken.py", line, "error")
    assert reason in error.message
    assert (report.status, report.changed) == (2, ["server.py"])
    assert broken.read_bytes() == content


@pytest.mark.parametrize("content", ["", FASTMCP + tool("pass")])
def test_55_a_file_without_a_call_is_not_written(project, content):
    path = project.write("server.py", content)
    os.utime(path, ns=(1, 1))

    assert project.migrate().changed == []
    assert path.stat().st_mtime_ns == 1
