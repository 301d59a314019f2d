"""Options, exit statuses, the search for files, and writing."""

import errno
import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.migrate.workspace import BINDING, FASTMCP, tool

BEFORE = FASTMCP + tool("await ctx.info(x)")
AFTER = FASTMCP + BINDING + tool("log.info(x)")
COMMAND = [sys.executable, "-m", "mcp_otel", "migrate"]


def test_check_writes_nothing_and_fails_until_the_work_is_done(project):
    project.write("server.py", BEFORE)

    assert project.command("--check", ".").status == 1
    assert project.read("server.py") == BEFORE
    assert project.command(".").status == 0
    assert project.command("--check", ".").status == 0


def test_the_report_gives_file_line_and_totals(project):
    project.write("server.py", FASTMCP + tool("await ctx.info(x)\nawait ctx.sample(x)"))

    lines = project.command("--check", "server.py").out.splitlines()

    assert lines[0] == "server.py:3: would rewrite 1 log call"
    assert lines[-2].startswith("server.py:4: manual [sampling] sampling is deprecated.")
    assert lines[-1] == (
        "Read 1 file: would rewrite 1 log call in 1 file; 1 manual, 2 advice, 0 errors."
    )


def test_lines_are_those_of_the_file_as_it_is_after_the_run(project):
    project.write("server.py", FASTMCP + tool("await ctx.info(x)\nawait ctx.sample(x)"))

    (finding,) = project.migrate().listed

    assert project.read("server.py").splitlines()[finding.line - 1] == "    await ctx.sample(x)"


def test_the_keys_of_the_json_report(project):
    project.write("server.py", BEFORE)

    report = project.migrate("--diff", ".")

    assert (report.files, report.changed, report.written) == (1, ["server.py"], False)
    assert "+    log.info(x)\n" in report.diff
    assert vars(report.findings[-1]) == {
        "path": "server.py",
        "line": 3,
        "status": "rewrite",
        "rule": "log-call",
        "message": "becomes a logger call at level info",
    }


SPREAD = "a = 1\n" * 9 + tool("await ctx.info(1); await \\\n ctx.info(2)\nb = 2\nctx.info(\n3)")
PATCHED = {
    "latin-1-crlf-no-final-newline": f"# coding: latin-1\n# é\n{BEFORE}".rstrip()
    .replace("\n", "\r\n")
    .encode("latin-1"),
    "bom-and-no-imports": tool("await c.fastmcp_context.info(x)").encode("utf-8-sig"),
    "several-hunks": (FASTMCP + SPREAD * 3).encode(),
    "cr": (FASTMCP + SPREAD).replace("\n", "\r").encode(),
}


@pytest.mark.parametrize("before", PATCHED.values(), ids=PATCHED)
@pytest.mark.slow
def test_the_diff_writes_nothing_and_applies_to_give_the_same_bytes(project, before):
    path = project.write("my tools/server.py", before)

    patch = subprocess.run([*COMMAND, "--diff", "."], capture_output=True, check=True)

    assert path.read_bytes() == before
    assert b"would rewrite" in patch.stderr
    subprocess.run(["git", "apply"], input=patch.stdout, capture_output=True, check=True)
    assert path.read_bytes() == project.rewritten(before, "other.py")


def test_environments_ignored_files_and_links_are_skipped(project, tmp_path_factory):
    project.write(".gitignore", "build/\r\n*_pb2.py\r\n!kept_pb2.py\r\n!\r\n\\")
    project.write("src/.gitignore", "/local.py\n")
    project.write(".git/info/exclude", "scratch.py\n")
    project.write("any-name/pyvenv.cfg", "")
    skipped = "any-name/a.py", "src/build/a.py", "a_pb2.py", "src/local.py", "src/scratch.py"
    for name in *skipped, "node_modules/a.py", "kept_pb2.py", "src/a/local.py":
        project.write(name, BEFORE)
    outside = tmp_path_factory.mktemp("outside")
    (outside / "a.py").write_text(BEFORE)
    (project.root / "link").symlink_to(outside)
    (project.root / "link.py").symlink_to(outside / "a.py")
    os.mkfifo(project.root / "pipe.py")

    assert project.migrate("--check", ".").changed == ["kept_pb2.py", "src/a/local.py"]
    assert project.migrate("--check", "src").changed == ["src/a/local.py"]


def test_what_is_named_is_done_once_even_if_ignored(project):
    project.write(".gitignore", "/vendor/\nlocal.py\n")
    project.write("vendor/a/server.py", BEFORE)
    project.write("local.py", BEFORE)

    report = project.migrate("vendor", "local.py", "vendor/a", "./local.py")

    assert (report.files, report.changed) == (2, ["local.py", "vendor/a/server.py"])


def test_a_write_keeps_the_mode_and_a_named_link(project):
    path = project.write("server.py", BEFORE)
    path.chmod(0o750)
    (project.root / "link.py").symlink_to(path)

    project.migrate("link.py")

    assert (path.read_text(), path.stat().st_mode & 0o777) == (AFTER, 0o750)
    assert (project.root / "link.py").is_symlink()


def test_a_read_only_file_is_named_and_the_others_are_done(project):
    project.write("a.py", BEFORE).chmod(0o444)
    project.write("b.py", BEFORE)

    report = project.migrate()

    assert (report.status, report.changed) == (2, ["b.py"])
    assert [(finding.path, finding.message) for finding in report.listed] == [
        ("a.py", "left whole: it is read-only")
    ]
    assert project.read("a.py") == BEFORE


@pytest.mark.slow
def test_a_write_that_fails_half_way_leaves_the_file_whole(project):
    padded = BEFORE + "# padding\n" * 1000
    project.write("server.py", padded)

    limited = f"ulimit -f 4; exec {shlex.join([*COMMAND, '.'])}"
    result = subprocess.run(["sh", "-c", limited], capture_output=True, text=True)

    assert result.returncode == 2
    assert f"cannot be written ({os.strerror(errno.EFBIG)})" in result.stdout
    assert project.read("server.py") == padded
    assert sorted(path.name for path in project.root.iterdir()) == ["pyproject.toml", "server.py"]


@pytest.mark.parametrize(
    ("name", "sentence"),
    [("nowhere", "No such file"), ("", "No such file"), (os.devnull, "neither a file")],
)
def test_a_wrong_path_gets_a_sentence_before_anything_is_written(project, name, sentence):
    project.write("server.py", BEFORE)

    result = project.command(".", name)

    assert result.status == 2
    assert sentence in result.err
    assert project.read("server.py") == BEFORE


def test_without_the_extra_the_command_names_it(project):
    script = "import sys; sys.modules['libcst'] = None; import mcp_otel.__main__"

    result = subprocess.run([sys.executable, "-c", script, "migrate", "."], capture_output=True)

    assert result.returncode == 2
    assert b"mcp-otel[migrate]" in result.stderr


def on_a_terminal(*arguments):
    reader, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=terminal, stderr=terminal, env=environment
    ):
        os.close(terminal)
        shown = b""
        with (
            suppress(OSError),
            os.fdopen(reader, "rb", 0) as screen,
        ):  # Linux raises EIO at the end of a terminal's output.
            while chunk := screen.read(4096):
                shown += chunk
    return shown.decode()


@pytest.mark.slow
def test_progress_shows_on_a_terminal_and_nowhere_else(project):
    project.write("server.py", BEFORE)

    assert "Migrating" in on_a_terminal("--check", ".")
    assert project.command("--check", ".").err == ""


@pytest.mark.slow
def test_names_and_source_stay_text_on_a_terminal(project):
    project.write("\x1b]0;a\x07[red]\n.py", FASTMCP + tool("await ctx.info('\x1b]0;b\x07')"))

    shown = on_a_terminal("--diff", ".")

    assert "\x1b]" not in shown
    assert r"\x1b]0;a\x07[red]\n.py:3: would rewrite" in shown
    assert r"log.info('\x1b]0;b\x07')" in shown


@pytest.mark.slow
def test_the_pre_commit_hook_rewrites_the_files_it_is_given(project):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    project.write("server.py", BEFORE)
    project.write("unstaged.py", BEFORE)
    program, *arguments = shlex.split(hook["entry"])

    command = [Path(sys.executable).with_name(program), *arguments, "server.py"]
    subprocess.run(command, check=True, capture_output=True)

    assert (project.read("server.py"), project.read("unstaged.py")) == (AFTER, BEFORE)
