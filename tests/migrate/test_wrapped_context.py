"""A project that filters what its context logs is rewritten only with `--force`."""

import pytest

from tests.migrate.workspace import FASTMCP, tool

SERVER = FASTMCP + tool("await ctx.info(secret)")
SWAP = """
def hide(fn):
    async def call(**kwargs):
        if settings.hide:
            kwargs["ctx"] = Safe(kwargs["ctx"])
        return await fn(**kwargs)
    return call
"""


def wrapper(body, use=SWAP):
    return (
        "class Safe:\n"
        "    def __init__(self, inner):\n"
        "        self._inner = inner\n"
        "    async def info(self, x):\n"
        f"        {body}\n{use}"
    )


SCRUB = "await self._inner.info(scrub(x))"
FILTERS = {
    "36-scrubs": wrapper(SCRUB),
    "never-built-here": wrapper(SCRUB, use=""),
    "rebinds": wrapper("x = scrub(x); await self._inner.info(x)"),
    "drops": wrapper("if self.verbose: await self._inner.info(x)"),
    "returns-early": wrapper("if 'key' in x: return\n        await self._inner.info(x)"),
    "drops-with-and": wrapper("self.verbose and await self._inner.info(x)"),
    "changes-in-place": wrapper("scrub(x); await self._inner.info(x)"),
    "from-a-factory": wrapper(SCRUB, "def make(c): return Safe(c)\ndef f(ctx): ctx = make(ctx)\n"),
    "drops-a-level": wrapper("await self._inner.info(x)\n    async def debug(self, x): pass"),
    "passed-under-another-name": wrapper(SCRUB, "def f(ctx):\n    s = Safe(ctx)\n    run(s)\n"),
    "through-a-helper": wrapper(
        'await self._send("info", x)\n'
        "    async def _send(self, level, x):\n"
        "        await getattr(self._inner, level)(scrub(x))"
    ),
    "subclass": FASTMCP
    + "class Safe(Context):\n    async def info(self, x):\n        await super().info(scrub(x))\n",
    "proxy": """
        class Safe:
            def __getattr__(self, name):
                method = getattr(self._inner, name)
                async def send(x): await method(scrub(x))
                return send if name in ("info", "error") else method
    """,
    "patched-class": FASTMCP + "Context.log = scrubbing(Context.log)\n",
    "patched-instance": FASTMCP + tool('setattr(ctx, "info", scrubbed)'),
}


@pytest.mark.parametrize("named", [".", "server.py"])
@pytest.mark.parametrize("source", FILTERS.values(), ids=FILTERS)
def test_a_filter_anywhere_in_the_project_holds_back_every_file(project, source, named):
    project.write("safe.py", source)
    project.write("server.py", SERVER)

    report = project.migrate(named)

    assert report.changed == []
    assert project.read("server.py") == SERVER
    (why,) = [finding for finding in report.listed if finding.rule == "wrapped-context"]
    assert why.path == "safe.py"
    assert "--force" in why.message
    assert [finding.line for finding in report.listed if finding.path == "server.py"] == [3]
    assert project.migrate("--check", named).status == 1


def test_force_rewrites_it_anyway(project):
    project.write("safe.py", wrapper(SCRUB))
    project.write("server.py", SERVER)

    assert project.migrate("--force", ".").changed == ["server.py"]


HARMLESS = {
    "hands-on-unchanged": wrapper("if self._inner: await self._inner.info(x)"),
    "used-under-its-own-name": wrapper(
        SCRUB, "async def f(ctx):\n    report = Safe(ctx)\n    await report.info(1)\n"
    ),
    "from-a-factory": wrapper(
        SCRUB, "def make(c): return Safe(c)\ndef f(ctx): report = make(ctx)\n"
    ),
    "also-logs": wrapper("await self._inner.info(x)\n        if loud: self.logger.info(f'{x}')"),
    "wraps-a-logger": wrapper("await self._logger.info(scrub(x))"),
    "marked": wrapper(SCRUB).replace("class Safe:", "class Safe:  # mcp-otel: ignore"),
}


@pytest.mark.parametrize("source", HARMLESS.values(), ids=HARMLESS)
def test_a_class_that_rewritten_calls_do_not_depend_on_holds_nothing_back(project, source):
    project.write("safe.py", source)
    project.write("server.py", SERVER)

    assert "server.py" in project.migrate().changed


def test_a_filter_holds_back_its_own_project_and_no_other(project):
    for name in "held", "free":
        project.write(f"{name}/pyproject.toml", "")
        project.write(f"{name}/server.py", SERVER)
    project.write("held/commands/setup.py", wrapper(SCRUB))

    assert project.migrate().changed == ["free/server.py"]
