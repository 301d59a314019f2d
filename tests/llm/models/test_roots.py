import os
import traceback
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from mcp_otel.calls.server.outgoing.roots import listing, resolve_path, spelling_problem

LINKS = {
    "inward": "guide",
    "out": "../docs-private",
    "far": "/",
    "dangling": "../docs-private/new",
    "loop": "loop",
    "past-loop": "loop/../out",
    "past-nothing": "missing/../loop/../out",
    "round-trip": "../docs/guide",
}


@pytest.fixture
def docs(configure, tmp_path):
    """A root with links of every kind, beside a folder whose name starts with its own."""
    docs = tmp_path / "hidden-place" / "docs"
    for file in (docs / "guide" / "a.md", docs.with_name("docs-private") / "a.md"):
        file.parent.mkdir(parents=True)
        file.write_text(file.parent.name)
    for name, target in LINKS.items():
        (docs / name).symlink_to(target)
    (tmp_path / "alias").symlink_to(docs)
    configure(roots=f"Docs={tmp_path / 'alias'}/, gone={docs / 'gone'}")
    return docs


def refusal(root, path):
    with pytest.raises(ValueError) as caught:
        resolve_path(root, path)
    shown = traceback.format_exception(caught.value, limit=0)
    assert not any(word in f"{shown}{caught.value.args}" for word in ("hidden-place", "alias"))
    return str(caught.value)


@pytest.mark.parametrize(
    "path, inside",
    [
        ("guide/a.md", "guide/a.md"),
        (Path("guide/a.md"), "guide/a.md"),
        ("./guide//a.md", "guide/a.md"),
        ("inward/a.md", "guide/a.md"),
        ("round-trip/a.md", "guide/a.md"),
        ("new/..b.md", "new/..b.md"),
        ("~/%2e%2e/日本語", "~/%2e%2e/日本語"),
        ("", ""),
    ],
)
def test_a_path_inside_is_resolved(docs, path, inside):
    assert resolve_path(" DOCS ", path) == docs / inside


@pytest.mark.parametrize(
    "path",
    [
        *("..", "../docs-private/a.md", "guide/../guide/a.md", "..\\docs-private", "/", "//a"),
        *("out/a.md", "far", "dangling", "loop", "loop/a", "past-loop/a.md", "past-nothing/a.md"),
        *("a\0.md", "\ud800", "x" * 300, "a/" * 3000),
    ],
    ids=lambda path: ascii(path[:20]),
)
def test_a_path_that_leads_out_or_nowhere_is_refused(docs, path):
    assert "The path is refused" in refusal("docs", path)


def test_an_absolute_path_is_refused_even_if_it_is_inside(docs):
    assert "absolute" in refusal("docs", docs / "guide")


def test_a_root_that_is_unknown_or_missing_names_the_setting(docs, configure):
    assert "The roots are docs, gone. Add it to MCP_OTEL_ROOTS" in refusal("src", "a")
    assert "'gone' is not a folder" in refusal("gone", "a")
    configure(roots="")
    assert "There are none" in refusal("docs", "a")


def test_the_listing_has_file_uris(configure, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    configure(roots="notes=~/my notes")
    assert listing() == {"roots": [{"uri": f"file://{tmp_path}/my%20notes", "name": "notes"}]}


PARTS = st.sampled_from([*LINKS, "guide", "a.md", "docs", "docs-private", "..", ".", "", "new"])


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(PARTS | PARTS | st.text(max_size=4), max_size=5).map("/".join))
@example("inward/a.md")
@pytest.mark.slow
def test_whatever_is_returned_is_inside_and_has_no_link(docs, path):
    try:
        found = resolve_path("docs", path)
    except ValueError:
        refusal("docs", path)
    else:
        assert found.is_relative_to(docs) and ".." not in found.parts
        assert not any(map(os.path.islink, (found, *found.parents)))
        assert not found.is_file() or found.read_text() == "guide"


@pytest.mark.parametrize(
    "path",
    [
        *(r"C:\a", "C:a", r"\a", "/a", r"\\host\share\a", "//host/share", r"\\?\C:\a", r"\\.\NUL"),
        *("NUL", "con.txt", r"a\Aux .tar.gz", "COM1/a", "lpt²", "CONIN$", "a/C:/b", "a.md:stream"),
        *(r"a\..\..\b", ".. /a", "...", "a.md."),
    ],
)
def test_windows_has_more_ways_out(path):
    assert spelling_problem(path, PureWindowsPath(path))


def test_ordinary_names_pass_on_either_system():
    for path in (r"guide\a.md", "console/nullable.txt", "com10", "./.git/a b"):
        assert spelling_problem(path, PureWindowsPath(path)) is None
    assert spelling_problem("con:12.", PurePosixPath("con:12.")) is None


@given(st.lists(st.sampled_from([*"\\/.: ?aC", "..", "NUL"]), max_size=8).map("".join))
def test_what_windows_is_given_stays_under_the_root(path):
    import ntpath

    if spelling_problem(path, PureWindowsPath(path)) is None:
        whole = PureWindowsPath(ntpath.normpath(ntpath.join(r"D:\docs", path)))
        assert whole.is_relative_to(r"D:\docs") and "NUL" not in whole.parts
