"""The text of every generated file."""

import json

import yaml  # type: ignore[import-untyped, unused-ignore]
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from mcp_otel.cli.stack import files as stack

from . import agents, alerts, llm, migration, overview, releases, tool

_DASHBOARDS = {
    "overview": overview,
    "tool": tool,
    "releases": releases,
    "agents": agents,
    "llm": llm,
    "migration": migration,
}


def generate() -> dict[str, str]:
    """Return each file's text by its path in the repository."""
    files = {
        f"grafana/dashboards/{name}.json": json.dumps(
            module.build(), cls=JSONEncoder, indent=2, sort_keys=True
        )
        + "\n"
        for name, module in _DASHBOARDS.items()
    }
    files["collector/alerts.yaml"] = "# Generated from grafana/generator/alerts.py.\n" + (
        yaml.safe_dump(alerts.build(), sort_keys=False, width=96)
    )
    return files


def unknown_digests() -> list[str]:
    """The lines that the list of digests lacks for the stack's files as they now are."""
    known = stack.DIGESTS.read_text(encoding="utf-8").splitlines()
    lines = (stack.digest(*file) for file in (stack.compose() | stack.kubernetes()).items())
    return [line for line in lines if line not in known]
