"""`--instrument` adds the one line, and only the outermost server gets it or the advice."""

import subprocess

import pytest

from tests.migrate.workspace import BINDING, tool

HEAD = "from fastmcp import Context, FastMCP\n"
IMPORT = "import mcp_otel\n"
OPTIONS = ["--instrument"]
FORMS = {
    "app = FastMCP('é')  # ours\n": "app = FastMCP('é')  # ours\n@(app)\n",
    "app: FastMCP = FastMCP(\n  'a',\n)": "app: FastMCP = FastMCP(\n  'a',\n)\n@(app)",
    "def f(self):\n\tself.a = FastMCP()\n": "def f(self):\n\tself.a = FastMCP()\n\t@(self.a)\n",
    "def make():\n  return FastMCP()\n": "def make():\n  return @(FastMCP())\n",
    "app = FastMCP(); app.run()\n": "app = @(FastMCP()); app.run()\n",
    "if HEAD: app = FastMCP()\n": "if HEAD: app = @(FastMCP())\n",
    "FastMCP.as_proxy(FastMCP()).run()\n": "@(FastMCP.as_proxy(FastMCP())).run()\n",
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("before", "after"), FORMS.items())
def test_the_call_is_added_once_and_the_diff_says_the_same(project, before, after, newline):
    before = (HEAD + before).replace("\n", newline).encode()
    after = HEAD + IMPORT + after.replace("@", "mcp_otel.instrument")
    path = project.write("server.py", before)
    patch = project.migrate("--diff", *OPTIONS, ".").diff.encode()
    subprocess.run(["git", "apply"], input=patch, capture_output=True, check=True)

    assert path.read_bytes() == after.replace("\n", newline).encode()
    assert path.read_bytes() == project.rewritten(before, options=OPTIONS)
    assert [finding.rule for finding in project.report.findings] == ["dependency", "instrument"]


@pytest.mark.parametrize(
    "mounting",
    [
        "from parts.a import sub\nmain.mount(sub)",
        "from parts import a\nmain.mount('/a', server=a.sub)",
        "import parts.a\nasync def start(): await main.import_server(parts.a.sub, prefix='a')",
        "from parts.a import make\nmain.mount(make())",
        "from parts.a import sub\nfor name, s in {'a': sub}.items(): main.mount(s, name)",
        "from parts.a import sub\ndef add(to, s: FastMCP): to.mount(s)\nadd(main, sub)",
        "from parts.a import sub\nmain.mount(FastMCP.as_proxy(sub))",
        "for name in NAMES: main.mount(import_module(name).sub)",
    ],
)
def test_a_mounted_server_is_left_alone(project, mounting):
    project.write("parts/__init__.py", "")
    project.write("parts/b.py", HEAD + "inner = FastMCP()\n")
    project.write(
        "parts/a.py",
        f"{HEAD}{BINDING}from .b import inner\nsub = FastMCP()\nsub.mount(inner)\n"
        "def make() -> FastMCP: return sub\nif __name__ == '__main__': sub.run()\n",
    )
    project.write("main.py", f"{HEAD}main = FastMCP()\n{mounting}\n")

    advised = [found for found in project.migrate().findings if found.rule == "instrument"]

    assert [(found.path, found.line) for found in advised] == [("main.py", 2)]
    assert project.migrate(*OPTIONS, ".").changed == ["main.py"]
    assert project.read("main.py").count("instrument(") == 1
    assert project.migrate("--check", *OPTIONS, ".").status == 0


def test_servers_side_by_side_each_get_it_and_a_tests_server_does_not(project):
    head = "from mcp.server.lowlevel import Server\nfrom mcp.server import MCPServer\n"
    project.write("a.py", head + "a = Server('a')\napi.mount('/a', a.streamable_http_app())\n")
    project.write("b.py", head + "b = MCPServer('b')\n")
    project.write("c.py", head + IMPORT + "c = mcp_otel.instrument(MCPServer('c'))\n")
    project.write("d.py", head + "d = MCPServer('d')  # mcp-otel: ignore\n")
    project.write("tests/test_a.py", head + "t = MCPServer('t')\n")

    assert project.migrate("--check", ".").status == 0
    assert project.migrate("--check", *OPTIONS, ".").status == 1
    assert project.migrate(*OPTIONS, ".").changed == ["a.py", "b.py"]


def test_a_server_in_a_file_that_was_not_named_gets_advice(project):
    project.write("app.py", HEAD + "app = FastMCP()\n")
    project.write("tools.py", "")

    report = project.migrate(*OPTIONS, "tools.py")

    assert [(found.path, found.status) for found in report.findings] == [("app.py", "advice")]


def test_no_server_is_no_silent_success(project):
    (finding,) = project.untouched("", options=OPTIONS).findings

    assert "where the server is built" in finding.message


def test_it_shares_the_import_of_the_logger(project):
    after = project.rewritten(
        HEAD + "app = FastMCP()\n" + tool("await ctx.info(1)"), options=OPTIONS
    )

    assert (
        after == f"{HEAD}{BINDING}app = FastMCP()\nmcp_otel.instrument(app)\n{tool('log.info(1)')}"
    )
