"""Log calls that are rewritten."""

import re
from textwrap import dedent

import pytest

from tests.migrate.workspace import BINDING, FASTMCP, MCP1, MCP2, tool

# In these bodies only the `await ctx` at each `@` changes, to `log`.
ONLY_THE_RECEIVER = {
    "01-f-string": '@.info(f"got {n}")',
    "02-literal": '@.error("no")',
    "02-name": "@.warning(msg)",
    "02-call": "@.debug(clean(x))",
    "02-conditional": "@.error(a if b else c)",
    "02-sum": '@.error("a" + b)',
    "02-generator": "@.info(x for x in y)",
    "02-spaces": "@.info( ( 'a' ) , )",
    "03-lines": '@.info(  # why\n    "a"  # first\n    # between\n    f"{b}",\n)  # after',
    "03-triple-quotes": '@.info("""a\n  b\n""")',
    "04-percent": '@.info(f"{p}% done")',
    "09-truth": "if ctx: @.info(x)",
    "09-not-none": "if ctx is not None:\n    @.info(x)",
    "10-and": "if ctx and i % 50 == 0:\n    @.info(x)",
    "10-hasattr": 'if hasattr(ctx, "warning"):\n    @.warning(x)',
    "10-else": "if ctx:\n    @.info(x)\nelse:\n    report(x)",
    "11-for": "for x in y:\n    @.info(x)",
    "12-except": 'try:\n    work()\nexcept OSError as e:\n    @.error(f"{e}")',
    "14-last-await": "@.info(x)\nreturn 1",
    "20-nested": "async def inner():\n    @.info(x)",
    "20-and": "ctx and @.info(x)",
    "20-ternary": "@.info(x) if ctx else None",
    "28-dict": '@.info({"rows": n})',
    "semicolons": "a = 'é'; @.info(a); @.debug(a)",
    "await-inside": "@.info(await name())",
}


@pytest.mark.parametrize("sdk", [FASTMCP, MCP1, MCP2], ids=["fastmcp", "mcp1", "mcp2"])
@pytest.mark.parametrize("body", ONLY_THE_RECEIVER.values(), ids=ONLY_THE_RECEIVER)
def test_only_the_receiver_changes(project, sdk, body):
    after = project.rewritten(sdk + tool(body.replace("@", "await ctx")))

    assert after == sdk + BINDING + tool(body.replace("@", "log"))
    assert project.report.listed == []


EITHER = f"try:\n    {FASTMCP}except ImportError:\n    {MCP1}import os\n"
ARGUMENTS = {
    "22-message": (MCP1, "info(message=x)", "log.info(x)"),
    "22-fastmcp": (FASTMCP, "info(message = x)", "log.info(x)"),
    "22-data": (MCP2, "info(data=x)", "log.info(x)"),
    "23-level-first": (MCP1, 'log("error", x)', "log.error(x)"),
    "23-keywords": (MCP1, 'log(level="error", message=x)', "log.error(x)"),
    "23-data": (MCP2, 'log("notice", data=x)', "log.notice(x)"),
    "23-message-like-a-level": (MCP2, 'log("error", "info")', 'log.error("info")'),
    "24-message-first": (FASTMCP, 'log(x, "error")', "log.error(x)"),
    "24-keyword": (FASTMCP, 'log(x, level="emergency")', "log.emergency(x)"),
    "24-no-level": (FASTMCP, "log(x)", "log.info(x)"),
    "24-none": (FASTMCP, "log(x, None, None, None)", "log.info(x)"),
    "24-message-like-a-level": (FASTMCP, 'log("error", "info")', 'log.info("error")'),
    "24-level-shows-the-sdk": (EITHER, 'log(x, level="error")', "log.error(x)"),
    "23-message-shows-the-sdk": (EITHER, 'log("error", message=x)', "log.error(x)"),
    "25-extra": (FASTMCP, 'info(x, extra={"rows": n, "a": 1})', "log.info(x, rows=n, a=1)"),
    "25-extra-first": (FASTMCP, 'info(extra={"rows": n}, message=x)', "log.info(x, rows=n)"),
    "25-keyword": (MCP1, "info(x, rows=n)", "log.info(x, rows=n)"),
    "26-variable": (FASTMCP, "info(x, extra=d)", "log.info(x, extra=d)"),
    "26-position": (FASTMCP, "info(x, None, a if b else c)", "log.info(x, extra=a if b else c)"),
    **{
        f"26-{name}": (FASTMCP, f"info(x, extra={fields})", f"log.info(x, extra={fields})")
        for name, fields in {
            "hyphen": '{"a-b": 1}',
            "class": '{"class": 1}',
            "event": '{"event": 1}',
            "extra": '{"extra": {"a": 1}}',
            "exc-info": '{"exc_info": 1}',
            "number": "{404: 1}",
            "twice": '{"a": 1, "a": 2}',
            "spread": '{**d, "a": 1}',
        }.items()
    },
    "27-keyword": (MCP2, 'info(x, logger_name="db")', 'mcp_otel.get_logger("db").info(x)'),
    "27-position": (FASTMCP, 'info(x, "db", {"a": 1})', 'mcp_otel.get_logger("db").info(x, a=1)'),
    "27-variable": (MCP2, "info(x, logger_name=n)", "mcp_otel.get_logger(n or __name__).info(x)"),
    "lines": (
        FASTMCP,
        'log(\n    level="error",  # bad\n    message=x,  # what\n    extra={"a": 1, "b": 2},\n)',
        "log.error(\n    x,  # bad\n    a=1,  # what\n    b=2,\n)",
    ),
}


@pytest.mark.parametrize(("sdk", "before", "after"), ARGUMENTS.values(), ids=ARGUMENTS)
def test_arguments_follow_the_signature_of_the_sdk(project, sdk, before, after):
    assert project.rewritten(sdk + tool(f"await ctx.{before}")) == sdk + BINDING + tool(after)


def test_comments_of_dropped_parts_are_kept(project):
    body = """
        await ctx.log(
            x,  # one
            extra={  # two
                "a": 1,  # three
            },
            level="error",  # four
        )
    """
    after = project.rewritten(FASTMCP + tool(body))

    assert [after.count(f"# {word}\n") for word in ("one", "two", "three", "four")] == [1] * 4


@pytest.mark.parametrize(
    "before", ["await (ctx.info(x))", "await (ctx).info(x)", "await \\\n  ctx \\\n  .info(x)"]
)
def test_brackets_and_continuations_around_the_receiver_go_with_it(project, before):
    assert project.rewritten(FASTMCP + tool(before)) == FASTMCP + BINDING + tool("log.info(x)")


SIGNATURES = {
    "06-optional": "ctx: Optional[Context]",
    "06-union": "ctx: Context | None",
    "06-typing-union": "ctx: typing.Union[None, Context]",
    "06-skip-validation": "ctx: SkipValidation[Context | None]",
    "06-annotated": "ctx: Annotated[Context, Field(description='x')]",
    "06-string": 'ctx: "Context"',
    "06-string-inside": 'ctx: Optional["Context"]',
    "06-generic": "ctx: Context[S, T]",
    "08-default": "ctx=None",
    "08-any": "ctx: Any",
    "keyword-only": "*, ctx: Context = CurrentContext()",
}


@pytest.mark.parametrize("signature", SIGNATURES.values(), ids=SIGNATURES)
def test_wrapped_and_missing_annotations_are_contexts(project, signature):
    after = project.rewritten(FASTMCP + tool("await ctx.info(x)", signature))

    assert after == FASTMCP + BINDING + tool("log.info(x)", signature)


# Whole files, in which `«...»` becomes `log` and the binding goes at `§`.
ORIGINS = {
    "05-method": """
        from fastmcp import Context
        §class Tool:
            async def load(self, ctx: Context):
                «await ctx».info(x)
    """,
    "06-import-alias": """
        from fastmcp import Context as C
        §async def f(c: C): «await c».info(x)
    """,
    "06-module": """
        import mcp.server.fastmcp
        §async def f(c: mcp.server.fastmcp.Context): «await c».info(x)
    """,
    "06-type-alias": """
        from mcp.server.fastmcp import Context
        §App = Context[Session, State] | None
        async def f(c: App): «await c».info(x)
    """,
    "06-subclass": """
        from fastmcp import Context
        §class Typed(Context):
            user: str
        async def f(c: Typed): «await c».info(x)
    """,
    "06-fallback-stub": """
        try:
            from fastmcp import Context
        except ImportError:
            class Context:
                async def info(self, message): ...
        import os
        §async def f(c: Context): «await c».info(x)
    """,
    "07-other-name": """
        from fastmcp import Context
        §async def f(context: Context, request: Context):
            «await context».info(x)
            «await request».info(x)
    """,
    "07-untyped-but-always-passed-one": """
        from fastmcp import Context
        §async def note(c): «await c».info(x)
        async def f(ctx: Context): await note(ctx)
    """,
    "08-passed-down-a-chain": """
        from fastmcp import Context
        §async def inner(ctx: Any):
            «await ctx».info(x)
            await inner(ctx)
        async def outer(ctx=None): await inner(ctx)
        async def f(ctx: Context): await outer(ctx)
    """,
    "16-attribute": """
        from fastmcp import Context
        §class Job:
            def __init__(self, ctx: Context):
                self.ctx = ctx
        class Child(Job):
            async def run(self):
                «await self.ctx».info(x)
    """,
    "16-dataclass": """
        from fastmcp import Context
        §@dataclass
        class Job:
            caller: Context | None = None
        async def run(job: Job):
            «await job.caller».info(x)
    """,
    "17-get-context": """
        from fastmcp.server.dependencies import get_context
        §async def f(ctx=None):
            c = get_context()
            «await c».info(x)
            «await get_context()».info(x)
            ctx = ctx or get_context()
            «await ctx».info(x)
    """,
    "18-server": """
        from mcp.server.fastmcp import FastMCP
        §server = FastMCP("s")
        async def f():
            c = server.get_context()
            «await c».info(x)
    """,
    "19-middleware": """
        from fastmcp.server.middleware import Middleware
        §class Audit(Middleware):
            async def on_call_tool(self, call, call_next):
                «await call.fastmcp_context».info(x)
    """,
    "cast": """
        from fastmcp import Context
        §async def f(**options):
            c = cast(Context, options["c"])
            «await c».info(x)
    """,
    "helper-beside-a-click-command": """
        import click
        from fastmcp import FastMCP
        §async def f(ctx): «await ctx».info(x)
    """,
}


@pytest.mark.parametrize("marked", ORIGINS.values(), ids=ORIGINS)
def test_the_origin_decides_not_the_name(project, marked):
    marked = dedent(marked).lstrip()
    expected = re.sub("«.*?»", "log", marked).replace("§", BINDING)

    assert project.rewritten(re.sub("[«»§]", "", marked)) == expected
    assert project.report.listed == []


def test_08_an_untyped_context_is_rewritten_when_only_its_package_imports_an_sdk(project):
    project.write("pkg/__init__.py", "")
    project.write("pkg/server.py", "from fastmcp import FastMCP\n")

    after = project.rewritten("import os\n" + tool("await ctx.info(x)", "ctx=None"), "pkg/a/b.py")

    assert after.endswith("log.info(x)\n")


def test_08_a_tool_module_named_like_a_test_is_not_one(project):
    project.rewritten(FASTMCP + tool("await ctx.info(x)", "ctx=None"), "test_runner.py")

    assert project.read("test_runner.py").endswith("log.info(x)\n")


@pytest.mark.parametrize("module", ["..app", "pkg.app"])
def test_types_and_servers_are_followed_into_other_files(project, module):
    project.write("src/pkg/__init__.py", "")
    project.write("src/pkg/app.py", MCP1.replace("Context", "Context, FastMCP") + "s = FastMCP()")
    source = f"from {module} import Context, s\n" + tool(
        'await c.log("error", x)\nawait s.get_context().log("debug", y)', "c: Context"
    )

    after = project.rewritten(source, "src/pkg/tools/t.py")

    assert after.endswith("    log.error(x)\n    log.debug(y)\n")


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_13_a_forgotten_await_is_rewritten_with_a_note(project, keyword):
    after = project.rewritten(f"{FASTMCP}{keyword} f(ctx: Context):\n    ctx.info(x)\n")

    assert after == f"{FASTMCP}{BINDING}{keyword} f(ctx: Context):\n    log.info(x)\n"
    assert project.report.places == [(6, "was-silent")]


@pytest.mark.parametrize("guard", ["", "if ctx: "])
def test_15_a_message_that_is_logged_twice_is_noted(project, guard):
    after = project.rewritten(FASTMCP + tool(f"self.logger.error(m)\n{guard}await ctx.error(m)"))

    assert after == FASTMCP + BINDING + tool(f"self.logger.error(m)\n{guard}log.error(m)")
    assert project.report.places == [(7, "repeated")]
