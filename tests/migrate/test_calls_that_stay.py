"""Calls that are reported but not rewritten, and similar calls that are not reported."""

import pytest

from tests.migrate.workspace import FASTMCP, MCP1, MCP2, tool

REPORTED = {
    "21-return-await": (FASTMCP, "return await ctx.info(x)", "result is used"),
    "29-task": (FASTMCP, "asyncio.create_task(ctx.info(x))", "result is used"),
    "29-thread": (FASTMCP, "run_coroutine_threadsafe(ctx.info(x), loop)", "result is used"),
    "29-loop": (FASTMCP, "loop.run_until_complete(ctx.info(x))", "result is used"),
    "30-gather": (FASTMCP, "await asyncio.gather(ctx.info(x), work())", "result is used"),
    "30-kept": (FASTMCP, "pending = ctx.info(x)", "result is used"),
    "30-first-operand": (FASTMCP, "ctx.info(x) and work()", "result is used"),
    "31-lambda": (FASTMCP, "run(on_line=lambda s: ctx.info(s))", "result is used"),
    "31-return": (FASTMCP, "return ctx.info(x)", "result is used"),
    "32-keyword": (FASTMCP, "run(on_line=ctx.info)", "handed on"),
    "32-alias": (FASTMCP, "say = ctx.info", "handed on"),
    "32-start-soon": (FASTMCP, "tg.start_soon(ctx.info, x)", "handed on"),
    "33-getattr": (FASTMCP, "await getattr(ctx, level)(x)", "run time"),
    "33-level": (MCP1, "await ctx.log(level, x)", "run time"),
    "33-other-sdks-order": (FASTMCP, 'await ctx.log("error", x)', "run time"),
    "33-star": (FASTMCP, "await ctx.info(*args)", "hides the arguments"),
    "33-double-star": (FASTMCP, "await ctx.info(x, **more)", "hides the arguments"),
    "34-misspelt": (MCP2, 'await ctx.log("warn", x)', "not an MCP level"),
    "34-lacking": (FASTMCP, 'await ctx.log(x, "trace")', "not an MCP level"),
    "35-session": (MCP1, 'await ctx.session.send_log_message(level="info", data=x)', "low-level"),
    "no-message": (MCP1, "await ctx.log(x)", "fit no SDK"),
    "two-positions": (MCP1, "await ctx.info(x, y)", "only fastmcp"),
    "percent-style": (FASTMCP, 'await ctx.info("got %s", y)', "formatting"),
    "no-such-method": (FASTMCP, "await ctx.warn(x)", "no SDK's context has"),
    "rebound": (FASTMCP, "await ctx.info(x); ctx = wrap(ctx)", "does not show"),
}


@pytest.mark.parametrize(("sdk", "body", "reason"), REPORTED.values(), ids=REPORTED)
def test_a_call_that_cannot_be_rewritten_is_listed_with_its_reason(project, sdk, body, reason):
    (finding,) = project.untouched(sdk + tool(body)).listed

    assert (finding.path, finding.line, finding.status) == ("server.py", 3, "manual")
    assert reason in finding.message


@pytest.mark.parametrize(
    "head",
    [
        "from mcp.types import Tool\nContext = Any\n",
        f"try:\n    {FASTMCP}except ImportError:\n    {MCP1}",
    ],
)
def test_34_positional_log_is_listed_when_the_sdk_is_not_shown(project, head):
    (finding,) = project.untouched(head + tool('await ctx.log("error", "info")')).listed

    assert "which SDK" in finding.message


JOB_CONTEXT = """
class JobContext:
    async def info(self, message):
        self.seen.append(message)
"""


def test_37_the_projects_own_context_is_listed_but_is_not_work(project):
    project.write("jobs.py", JOB_CONTEXT)
    head = "import fastmcp; from jobs import JobContext\n"

    (finding,) = project.untouched(head + tool("await ctx.info(x)", "ctx: JobContext")).listed

    assert (finding.line, finding.rule) == (3, "own-context")
    assert "JobContext" in finding.message
    assert project.migrate("--check", ".").status == 0


def test_37_an_untyped_context_may_be_the_projects_own(project):
    project.write("jobs.py", JOB_CONTEXT)

    report = project.untouched(FASTMCP + tool("await ctx.info(x)", "ctx: Any"))

    assert report.places == [(3, "log-call")]


def test_a_caller_in_another_file_shows_what_an_untyped_context_is(project):
    project.write("jobs.py", JOB_CONTEXT.replace("JobContext", "Job"))
    project.write("main.py", "from jobs import Job\nfrom server import tool\ntool(Job())\n")

    report = project.untouched(FASTMCP + tool("await ctx.info(x)", "ctx"))

    assert report.places == [(3, "own-context")]


def test_an_untyped_context_with_attributes_that_no_sdk_has_is_listed(project):
    report = project.untouched(FASTMCP + tool("await ctx.info(ctx.job_id)", "ctx"))

    assert report.places == [(3, "log-call")]


def test_a_class_that_stands_in_for_rewritten_contexts_is_named(project):
    project.write("jobs.py", JOB_CONTEXT)

    project.rewritten(FASTMCP + tool("await ctx.info(x)"))

    assert [(finding.path, finding.rule) for finding in project.report.listed] == [
        ("jobs.py", "stand-in")
    ]


def test_38_assertions_on_a_mocked_context_are_listed_even_outside_the_named_path(project):
    project.write("src/server.py", FASTMCP + tool("await ctx.info(x)"))
    tests = """\
        async def test_it(mock_ctx, ctx, mock_logger):
            ctx.info = AsyncMock()
            await ctx.info("a fixture, not a site")
            ctx.info.assert_awaited_once()
            assert mock_ctx.error.call_args
            double = AsyncMock(spec=Context)
            assert double.debug.await_count == 1
            mock_logger.info.assert_called_once()
        class FakeContext:
            async def info(self, message):
                self.messages.append(message)
    """
    project.write("tests/test_server.py", tests)

    for report in project.migrate("--check", "."), project.migrate("src"):
        assert report.changed == ["src/server.py"]
        assert report.places == [(line, "mocked-context") for line in (4, 5, 7, 9)]
        assert all("mcp_otel.testing" in finding.message for finding in report.listed)


SILENT = {
    "39-click": "import click\ndef f(ctx: click.Context): ctx.info(x)",
    "39-typer": "from typer import Context\nimport fastmcp\ndef f(ctx: Context): ctx.info(x)",
    "39-pass-context": "import click, fastmcp\n@click.pass_context\ndef f(ctx): ctx.info(x)",
    "39-invoke": "from invoke import task\nimport fastmcp\n@task\ndef f(ctx): ctx.info(x)",
    "39-helper": "import click\ndef f(ctx): ctx.info(x)",
    "40-discord": "import discord\nasync def f(ctx): return await ctx.error('no')",
    "40-bot": "from bot import bot\n@bot.command()\nasync def f(ctx): await ctx.error('no')",
    "40-job": "async def f(ctx): await ctx.log(x)",
    "40-with": "import fastmcp\ndef f(ctx):\n    with ctx.log(x): pass",
    "41-logger": "def f(self): self.logger.get_context().info(x)",
    "41-elsewhere": "from jobs import get_context\nctx = get_context()\nctx.info(x)",
    "41-subscript": "def f(ctx): return ctx.info['gpu'], ctx.info_name, ctx.log.name",
    "41-flag": "def f(context):\n    if context.error: return",
    "42-helper": FASTMCP + tool("await note(ctx, x)"),
    "43-progress": FASTMCP + tool("await ctx.report_progress(1, 2)"),
    "43-text": FASTMCP + tool('"""ctx.info(x)"""\ny = "await ctx.info(x)"  # ctx.info(x)'),
    "shadowed-by-lambda": FASTMCP + tool("run(lambda c: c.info(x))", "c: Context"),
    "shadowed-by-comprehension": FASTMCP + tool("[c.info(x) for c in y]", "c: Context"),
    "shadowed-by-parameter": FASTMCP + tool("def g(c: Path): c.info(x)", "c: Context"),
    "list-of-contexts": FASTMCP + tool("c.info(x)", "c: list[Context]"),
    "own-logger": "class L:\n    def info(self): ...\nout = L() if a else b\nout.info(x)",
    "recursive-logger": "def f(logger):\n    logger.info(x)\n    f(logger)",
    "marked": FASTMCP + tool("await ctx.info(x)  # mcp-otel: ignore"),
    "marked-reference": FASTMCP + tool("say = getattr(ctx, level)  # mcp-otel: ignore"),
}


@pytest.mark.parametrize("source", SILENT.values(), ids=SILENT)
def test_a_look_alike_gets_no_word_even_in_a_server_package(project, source):
    project.write("app.py", "from fastmcp import FastMCP\n")

    assert project.untouched(source + "\n").findings == []


def test_40_an_untyped_context_is_nothing_in_a_package_without_an_sdk(project):
    project.write("server/__init__.py", "from fastmcp import FastMCP\n")
    project.write("chat/__init__.py", "")

    assert project.untouched(tool("await ctx.info(x)", "ctx"), "chat/bot.py").findings == []
