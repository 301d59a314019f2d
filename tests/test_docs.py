"""The manual says what the code does."""

import re
import sys

import pytest

from mcp_otel.core.causes import Cause
from mcp_otel.core.settings import Settings, variable
from tests.conformance.rows import OLDEST, ROWS
from tests.support.manual import section
from tests.support.metrics import METRICS
from tests.support.process import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
README = ROOT / "README.md"


def page(name):
    return (ROOT / "docs" / name).read_text()


@pytest.mark.smoke
def test_the_readmes_example_logs_and_traces(launch, collector, tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)
    (tmp_path / "shop.py").write_text(code)

    with launch([sys.executable, tmp_path / "shop.py"]) as host:
        assert host.call("restock", item="tea").text == "done"

    (record,) = host.logged("restocking tea")
    assert record["trace_id"] == collector.span("tools/call restock").trace_id


def test_the_support_table_lists_exactly_what_the_conformance_suite_runs():
    table = section("guarantees.md", "Supported SDKs")
    assert set(re.findall(r"`((?:fast)?mcp[=<][^`]+)`", table)) == {row.requirement for row in ROWS}


def test_the_oldest_rows_run_the_floors_that_the_package_declares():
    floors = dict(re.findall(r'"([\w-]+)>=([\d.]+)[";]', (ROOT / "pyproject.toml").read_text()))
    assert [f"{name}=={floors[name]}.0" for name in (pin.split("==")[0] for pin in OLDEST)] == [
        *OLDEST
    ]


def test_every_setting_and_metric_is_documented():
    assert [
        metric.name for metric in METRICS if f"`{metric.name}`" not in page("telemetry.md")
    ] == []
    assert [
        name for name in Settings._fields if f"`{variable(name)}`" not in page("configuration.md")
    ] == []


def test_every_cause_is_documented():
    outcomes = section("telemetry.md", "Outcomes")
    assert [cause for cause in Cause if f"`{cause}`" not in outcomes] == []


def test_every_page_that_the_code_names_exists():
    sources = [*(ROOT / "mcp_otel").rglob("*.py"), *(ROOT / "benchmarks").glob("*.py")]
    named = {name for path in sources for name in re.findall(r"docs/[\w-]+\.md", path.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_leads_to_every_page_for_users():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", README.read_text())) | {"architecture.md"}
    assert linked == {path.name for path in (ROOT / "docs").glob("*.md")}


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(source):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", source.read_text()):
        target = source.parent / path if path else source
        text = target.read_text() if anchor and target.exists() else ""
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        anchors = [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append((path, anchor))
    assert broken == []
