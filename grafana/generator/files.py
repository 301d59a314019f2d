"""The text of every generated file."""

import json

import yaml  # type: ignore[import-untyped, unused-ignore]
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from . import alerts, llm, migration, overview, tool

_DASHBOARDS = {"overview": overview, "tool": tool, "llm": llm, "migration": migration}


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
