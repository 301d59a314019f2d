import json
import os
import stat
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_otel.proxy.hosts import launcher, servers
from mcp_otel.proxy.hosts.entries import entries
from mcp_otel.proxy.hosts.handover import receive
from mcp_otel.proxy.hosts.syntax import Document
from tests.proxy.wrapping import SECRET

pytestmark = pytest.mark.usefixtures("home")

ENTRY = '"command": "npx", "args": ["-y", "notes"]'
FILES = {
    "plain.json": json.dumps(
        {"mcpServers": {"notes": {"command": "npx", "args": ["-y", "notes"]}}}, indent=2
    ),
    "minified.json": '{"mcpServers":{"notes":{"env":{"K":"open-sesame"},"command":"n\\u0070x",'
    '"args":["-y","notes"]}}}',
    "vscode.json": """\ufeff// mine
{
\t"inputs": [{"id": "a//b", "description": "/* no comment */ ,]"},],
\t"servers": { /* all */
\t\t"notes": {
\t\t\t"type": "stdio",
\t\t\t"command": "npx", // the launcher
\t\t\t"args": [ // first
\t\t\t\t"-y",
\t\t\t\t"notes",
\t\t\t],
\t\t\t"env": {
\t\t\t\t// "OLD": "open-sesame",
\t\t\t\t"K": "open-sesame" // current
\t\t\t},
\t\t},
\t},
}
""".replace("\n", "\r\n"),
    "empty-env.json": f'{{"mcpServers": {{"notes": {{{ENTRY}, "env": {{\n}} , }}}}}}',
    "settings.json": f'{{"mcp": {{"servers": {{"notes": {{{ENTRY}}}}}}}, "n": 1e999}}',
    "claude.json": f'{{"projects": {{"/a": {{"mcpServers": {{"notes": {{{ENTRY}}}}}}}}}}}',
    "twice.json": f'{{"mcpServers": {{"notes": {{"env": {{}}}}, "notes": {{{ENTRY}}}}}}}',
    "plugin.json": f'{{"notes": {{{ENTRY}}}, "web": {{"type": "http", "url": "{SECRET}"}}}}',
    "zed.json": f'// Zed\n{{"context_servers": {{"notes": {{"source": "custom", {ENTRY},}}}}}}',
    "table.toml": """\ufeffmodel = '''a
[mcp_servers.fake]'''
when = 1979-05-27 07:32:00Z

[mcp_servers.notes]  # mine
command = 'npx'
args = [
  "-y",  # quietly
  "notes"
]

[other]
[[many]]
a = \"\"\"x\\\"\"\"\"

[mcp_servers.notes.env]
K = "open-sesame" # current""".replace("\n", "\r\n"),
    "no-env.toml": '[mcp_servers."notes"]\n\tcommand = "npx"\n\targs=["-y","notes"] # c\n\n[b]\n',
    "empty-env.toml": '[mcp_servers.notes]\ncommand="npx"\nargs=["-y","notes"]\n'
    "[mcp_servers.notes.env] # none\n",
    "inline.toml": '[mcp_servers]\nnotes = { command = "npx", args=["-y","notes"], env.K = "v" }',
    "dotted.toml": 'mcp_servers.notes.args=["-y","notes"]\nmcp_servers . notes.command = "npx"\n',
}


def listed(path):
    document = Document(path.read_bytes().decode(), is_toml=path.suffix == ".toml")
    return {entry.name: entry.values for entry in entries(document)}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_wrapped_once_and_undone_to_the_same_bytes(wrap, config, name):
    path = config(FILES[name], name)

    shown = wrap("--diff", path)
    assert '+ command: "/bin/sh"' in shown
    assert "+ env._MCP_OTEL_WRAP: (wrap's default settings" in shown
    assert path.read_bytes() == FILES[name].encode()
    assert "the text of its errors" in wrap(path)
    wrapped, notes = path.read_bytes(), listed(path)["notes"]

    assert Path(notes["command"]).is_absolute()
    assert os.access(notes["command"], os.X_OK)
    assert [notes["command"], *notes["args"]] == [*launcher.local().words, "npx", "-y", "notes"]
    assert receive(dict(notes["env"])) == "notes"
    assert wrapped.count(b"\r") in (0, wrapped.count(b"\n"))
    if path.suffix == ".toml":
        assert tomllib.loads(wrapped.decode("utf-8-sig"))["mcp_servers"] == {"notes": notes}
    assert "Nothing was changed" in wrap(path)
    assert '- command: "/bin/sh"' in wrap("--undo", "--diff", path)
    assert path.read_bytes() == wrapped
    wrap("--undo", path)
    assert path.read_bytes() == FILES[name].encode()


def test_a_comment_stays_beside_what_it_describes(wrap, config):
    wrap(path := config(FILES["vscode.json"]))

    assert '"K": "open-sesame", // current\n\t\t\t\t"_MCP_OTEL_PYTHON"' in path.read_text("utf-8")


GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", " // c\n  ", " /* c */ ", "\n\n  ", "/*\n*/"])


@st.composite
def layouts(draw):
    def group(brackets, items):
        spaced = [draw(GAPS) + item + draw(GAPS) for item in items]
        trailing = "," if items and draw(st.booleans()) else ""
        return brackets[0] + ",".join(spaced) + trailing + draw(GAPS) + brackets[1]

    def some(*items):
        return draw(st.lists(st.sampled_from(items), unique=True))

    args = group("[]", some('"a"', '"--"', '"proxy"', "7"))
    env = group("{}", some('"A": "b"', '"MCP_OTEL_HISTORY": "true"'))
    members = ['"command": "x"', *some(f'"args":{draw(GAPS)}{args}', f'"env": {env}', '"cwd": "."')]
    command = group("[]", ['"x"', *some('"a"', '"--"')])
    opencode = [f'"command":{draw(GAPS)}{command}', *some(f'"environment": {env}')]
    earlier_zed = [member.replace('"command"', '"path"') for member in members]
    form = draw(st.sampled_from([members, opencode, earlier_zed]))
    entry = group("{}", draw(st.permutations(form)))
    entry = f'{{"command": {entry}}}' if form is earlier_zed else entry
    return f'{{"servers": {{"s": {entry}}}}}'


@given(layouts())
def test_any_layout_comes_back_byte_for_byte(text):
    wrapped, _ = servers.wrap(Document(text, is_toml=False), launcher.local(), {"A": "b c"})

    assert wrapped.text != text
    assert servers.unwrap(wrapped)[0].text == text


def test_undo_keeps_edits_made_since_even_in_a_rewritten_file(wrap, config):
    path = config({"a": {"command": "one"}, "b": {"command": "two", "args": [], "env": {}}})
    wrap(path)
    edited = listed(path) | {"c": {"command": "three"}}
    edited["a"]["args"].append("--fast")
    edited["a"]["env"] |= {"MCP_OTEL_HISTORY": "/data", "Z": SECRET}
    path.write_text(json.dumps({"mcpServers": edited}, indent=4, sort_keys=True))

    assert "unwrapped    a" in wrap("--undo", path)
    assert json.loads(path.read_text())["mcpServers"] == {
        "a": {
            "command": "one",
            "args": ["--fast"],
            "env": {"MCP_OTEL_HISTORY": "/data", "Z": SECRET},
        },
        "b": {"command": "two", "args": [], "env": {}},
        "c": {"command": "three"},
    }


def test_what_cannot_be_wrapped_is_listed_and_left_alone(wrap, config):
    others = {
        "web": {"type": "http", "url": f"https://example.test/{SECRET}"},
        "gemini": {"httpUrl": "https://example.test"},
        "by-hand": {"command": "mcp-otel", "args": ["proxy", "--", "x"]},
        "line": {"command": "npx -y notes"},
        "//\x1b[2J": "a remark",
    }
    path = config(others | {"-spaced": {"command": "/My Apps/server"}})

    printed = wrap(path)

    assert printed.count("left alone") == 5
    assert printed.count("it is an HTTP server") == 2
    assert "\x1b" not in printed
    after = json.loads(path.read_text())["mcpServers"]
    assert after.pop("-spaced")["args"][3:] == ["/My Apps/server"]
    assert after == others


def test_an_endpoint_can_be_added_and_changed_but_the_users_own_stays(wrap, config):
    name = "OTEL_EXPORTER_OTLP_ENDPOINT"
    path = config({"a": {"command": "x"}, "b": {"command": "x", "env": {name: SECRET}}})
    original = path.read_bytes()

    assert f"b: it keeps its own {name}" in wrap(path, "--endpoint", "http://127.0.0.1:1")
    wrap(path, "--diff", "--endpoint", f"http://me:{SECRET}@127.0.0.1:2")
    wrap(path, "--endpoint", " http://127.0.0.1:2 ")

    assert "Nothing was changed" in wrap(path)

    envs = [entry["env"] for entry in listed(path).values()]
    assert [receive(env) for env in envs] == ["a", "b"]
    assert [env[name] for env in envs] == ["http://127.0.0.1:2", SECRET]
    wrap(path, "--undo")
    assert path.read_bytes() == original


@pytest.mark.skipif(sys.platform == "win32", reason="modes and links are POSIX")
def test_a_link_and_the_mode_stay(wrap, config, tmp_path):
    target = config(FILES["plain.json"], "dotfile")
    target.chmod(0o640)
    (link := tmp_path / "mcp.json").symlink_to(target)

    wrap(link)

    assert link.is_symlink()
    assert "_MCP_OTEL_WRAP" in target.read_text()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert sorted(tmp_path.iterdir()) == [target, link]
    (twin := tmp_path / "twin").hardlink_to(target)
    wrap("--undo", link)
    assert twin.samefile(target) and twin.read_text() == FILES["plain.json"]


@pytest.mark.parametrize(
    "name, text, place",
    [
        ("a.json", f'{{\n"env": {{"K": "{SECRET}" "L": 1}}}}', "line 2, column 28"),
        ("a.json", '{"mcpServers": {,}}', "line 1, column 17"),
        ("a.json", '{"mcpServers": []}', "line 1: mcpServers must hold"),
        ("a.json", '{"servers": {"a": {"command": "x",\n"args": "y"}}}', "line 2: servers.a.args"),
        ("a.json", '{"name": "package"}', "it lists no server"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", " \n", "it is empty"),
        ("a.toml", f"[mcp_servers.a.env]\r\nK = {SECRET}\r\n", "line 2, column"),
        ("a.toml", '[mcp_servers.a]\ncommand = "x"\ncommand = "y"\n\n[b]\n', "line 3"),
        ("a.toml", '[mcp_servers.a]\n[mcp_servers.a]\ncommand = "y"\n', "line 2"),
        ("a.json", '{"repository": {"type": "git", "url": "x"}}', "it lists no server"),
    ],
    ids=range(11),
)
def test_a_file_that_is_not_understood_stays_as_it_is(wrap, config, name, text, place):
    path = config(text, name)

    assert place in wrap(path, status=2)
    assert path.read_bytes() == text.encode()


def test_without_a_file_it_lists_and_changes_nothing(wrap, config, tmp_path, monkeypatch):
    for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert "No host's configuration" in wrap()
    project, codex = config(FILES["minified.json"], ".mcp.json"), config("=", "config.toml")

    printed = wrap()

    assert f"Claude Code     {project}  (1 server, 0 wrapped)" in printed
    assert f"Codex           {codex}  (line 1, column 1: not valid TOML)" in printed
    assert project.read_text() == FILES["minified.json"]
