"""The files that `stack init` writes, by their path in the user's folder."""

import codecs
import hashlib
import textwrap
from pathlib import Path

from mcp_otel.core.mistakes import CommandError

DIGESTS = Path(__file__).with_name("digests.txt")
"""A line for every file of every version so far. `python -m grafana.generator` adds to it."""

_RULE_OBJECT = """\
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: mcp-otel
spec:
"""


def compose() -> dict[str, bytes]:
    """The compose file and all that it mounts."""
    return _shipped(
        "docker-compose.yml",
        "collector/*.yaml",
        "grafana/dashboards/*.json",
        "grafana/provisioning/*/*.yaml",
    )


def kubernetes() -> dict[str, bytes]:
    """A kustomization with the same Collector configuration, alerts and dashboards."""
    manifests = _shipped("collector/kubernetes/*.yaml", "collector/otel-collector.yaml")
    dashboards = _shipped("grafana/dashboards/*.json")
    (alerts,) = _shipped("collector/alerts.yaml").values()
    return {
        **{Path(name).name: content for name, content in manifests.items()},
        "rules.yaml": (_RULE_OBJECT + textwrap.indent(alerts.decode(), "  ")).encode(),
        **{name.removeprefix("grafana/"): content for name, content in dashboards.items()},
    }


def read(path: Path) -> bytes:
    """A file's content, without the BOM, line ends and last spaces that an editor may change."""
    lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).rstrip().splitlines()
    return b"".join(line.rstrip() + b"\n" for line in lines)


def digest(name: str, content: bytes) -> str:
    """A file's line in `DIGESTS`."""
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _shipped(*patterns: str) -> dict[str, bytes]:
    """The files in the wheel (see hatch.toml), or those of the checkout that is installed."""
    package = Path(__file__).parents[1]
    root = package / "stack_files"
    if not root.is_dir():
        root = package.parent
    found = [sorted(root.glob(pattern)) for pattern in patterns]
    if not all(found):
        raise CommandError("this installation lacks the stack's files. Install mcp-otel again.")
    return {path.relative_to(root).as_posix(): read(path) for paths in found for path in paths}
