"""The files that `stack init` writes, by their path in the user's folder."""

import codecs
import hashlib
import textwrap
from pathlib import Path

from mcp_otel.core.command_error import CommandError

DIGESTS = Path(__file__).with_name("digests.txt")
"""The digests of every version of every file. `python -m grafana.generator` adds new ones."""

_PROMETHEUS_RULE_HEADER = """\
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: mcp-otel
spec:
"""


def compose() -> dict[str, bytes]:
    """Return the compose file and every file that it mounts."""
    return _packaged_files(
        "docker-compose.yml",
        "collector/*.yaml",
        "grafana/dashboards/*.json",
        "grafana/provisioning/*/*.yaml",
    )


def kubernetes() -> dict[str, bytes]:
    """Return a kustomization with the same Collector configuration, alerts and dashboards."""
    manifests = _packaged_files("collector/kubernetes/*.yaml", "collector/otel-collector.yaml")
    dashboards = _packaged_files("grafana/dashboards/*.json")
    (alerts,) = _packaged_files("collector/alerts.yaml").values()
    return {
        **{Path(name).name: content for name, content in manifests.items()},
        "rules.yaml": (_PROMETHEUS_RULE_HEADER + textwrap.indent(alerts.decode(), "  ")).encode(),
        **{name.removeprefix("grafana/"): content for name, content in dashboards.items()},
    }


def read(path: Path) -> bytes:
    """Read a file, normalising the BOM, line ends and trailing spaces that editors change."""
    lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).rstrip().splitlines()
    return b"".join(line.rstrip() + b"\n" for line in lines)


def digest(name: str, content: bytes) -> str:
    """Return the line that stands for this file in `DIGESTS`."""
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _packaged_files(*patterns: str) -> dict[str, bytes]:
    """Read matching files from the wheel (see hatch.toml), or from an editable checkout."""
    package = Path(__file__).parents[2]
    root = package / "stack_files"
    if not root.is_dir():
        root = package.parent
    found = [sorted(root.glob(pattern)) for pattern in patterns]
    if not all(found):
        raise CommandError("this installation lacks the stack's files. Install mcp-otel again.")
    return {path.relative_to(root).as_posix(): read(path) for paths in found for path in paths}
