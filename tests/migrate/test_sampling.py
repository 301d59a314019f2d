"""`--sampling`: the plain forms of `ctx.sample` become `generate`, and the others are listed."""

import pytest

from tests.migrate.workspace import BINDING, FASTMCP, tool

IMPORT = "import mcp_otel\n"
PLAIN = {
    "r = await ctx.sample(x)\nreturn r.text": "r = await @(x)\nreturn r.text",
    "return (await ctx.sample('é', max_tokens=9)).text": "return (await @('é', max_tokens=9)).text",
    "await ctx.sample(messages=[x], system_prompt='é')": "await @([x], system='é')",
    "await ctx.sample(system_prompt=s, messages=x)": "await @(system=s, prompt=x)",
    "await ctx.sample((x),  # why\n  ('a' 'b'))": "await @((x),  # why\n  system=('a' 'b'))",
    "await ctx.sample(\n  messages=x,  # why\n)": "await @(\n  x,  # why\n)",
    "r = await ctx.sample(x)\nreturn f'{r.result}'": "r = await @(x)\nreturn f'{r.text}'",
    "r = await ctx.sample(x)\nif r and hasattr(r, 'text'): r = await ctx.sample(r.text)": (
        "r = await @(x)\nif r and hasattr(r, 'text'): r = await @(r.text)"
    ),
    "await ctx.sample((await ctx.sample(x)).text)": "await @((await @(x)).text)",
}
OTHERS = {
    "await ctx.sample(x, temperature=0)": "no `temperature`",
    "await ctx.sample(x, s, 0.5)": "no `temperature`",
    "await ctx.sample(x, model_preferences='a')": "profile=",
    "await ctx.sample(x, tools=[f])": "MCP_OTEL_SAMPLING=fallback",
    "await ctx.sample(x, result_type=T)": "validate `answer.text`",
    "await ctx.sample(**options)": "hides the arguments",
    "await ctx.sample()": "fit no SDK",
    "return await ctx.sample(x)": "only `.text`",
    "r = await ctx.sample(x); return r.history": "only `.text`",
    "r = await ctx.sample(x); assert isinstance(r, TextContent)": "only `.text`",
    "r = await ctx.sample(x); f(lambda: str(r))": "only `.text`",
    "r = await ctx.sample(x); r = other(); r.result": "only `.text`",
    "global r; r = await ctx.sample(x)": "only `.text`",
    "self.r = await ctx.sample(x)": "only `.text`",
    "await gather(ctx.sample(x))": "not a plain",
    "await ctx.sample_step(x)": "mcp_otel.generate",
    "await ctx.session.create_message(x)": "mcp_otel.generate",
}


@pytest.mark.parametrize(("before", "after"), PLAIN.items())
def test_a_plain_call_becomes_generate(project, before, after):
    rewritten = project.rewritten(FASTMCP + tool(before), options=["--sampling"])

    assert rewritten == FASTMCP + IMPORT + tool(after.replace("@", "mcp_otel.generate"))
    (advice,) = project.report.listed
    assert (advice.line, advice.status, advice.rule) == (4, "advice", "models")
    assert project.command("--check", "--strict", ".").status == 0


@pytest.mark.parametrize(("body", "advice"), OTHERS.items())
def test_any_other_form_is_listed_with_its_replacement(project, body, advice):
    (finding,) = project.untouched(FASTMCP + tool(body), options=["--sampling"]).listed

    assert (finding.line, finding.status, finding.rule) == (3, "manual", "sampling")
    assert advice in finding.message


def test_only_the_option_rewrites_and_a_marked_line_stays(project):
    assert project.untouched(FASTMCP + tool("await ctx.sample(x)")).places == [(3, "sampling")]
    marked = FASTMCP + tool("await ctx.sample(x)  # mcp-otel: ignore\nframe.sample(3)")
    assert project.untouched(marked, options=["--sampling"]).findings == []


def test_a_call_inside_a_log_call_shares_its_import(project):
    body = "await ctx.info((await ctx.sample(x)).result)\nawait ctx.sample(y)"
    project.write("server.py", FASTMCP + tool(body))
    summary = project.command("--sampling", "--check", ".").out.splitlines()[0]

    after = project.rewritten(FASTMCP + tool(body), options=["--sampling"])

    assert summary == "server.py:3: would rewrite 1 log call and 2 sampling calls"
    expected = "log.info((await mcp_otel.generate(x)).text)\nawait mcp_otel.generate(y)"
    assert after == FASTMCP + BINDING + tool(expected)


def test_a_project_that_wraps_its_context_keeps_its_calls(project):
    project.write("patch.py", FASTMCP + "Context.info = scrubbed\n")

    report = project.untouched(FASTMCP + tool("await ctx.sample(x)"), options=["--sampling"])

    assert report.places == [(2, "wrapped-context"), (3, "sampling")]
