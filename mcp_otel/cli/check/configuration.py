"""Show the settings that a server would get from this environment, and try its export."""

import os
import platform
import sys
from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, version

from mcp_otel.cli.check.probe import delta_point, probe
from mcp_otel.cli.check.report import CheckReport
from mcp_otel.core.redact.redactor import MASK, Redactor
from mcp_otel.core.setting_values import show
from mcp_otel.core.settings import Resolution, Settings, misspelt, variable
from mcp_otel.proxy.hosts import recording
from mcp_otel.sdks import registry
from mcp_otel.telemetry.export import variables
from mcp_otel.telemetry.export.targets import SIGNALS, masked_url, read, target

_OTEL_DEFAULTS = {
    "OTEL_EXPORTER_OTLP_ENDPOINT": "none",
    variables.TEMPORALITY: "cumulative",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_SERVICE_NAME": "the server's name",
}


def show_settings(
    resolution: Resolution, environ: Mapping[str, str], report: CheckReport, *, defaults_too: bool
) -> None:
    """List the mcp-otel settings, and each `OTEL_*` variable that is set or has our default."""
    report.section("Settings")
    rows = []
    for name, value in resolution.settings._asdict().items():
        # The redaction pattern is masked, because it often contains the secret that it hides.
        shown = MASK if name == "redact_pattern" and value else show(name, value)
        rows.append((variable(name), shown, resolution.sources[name]))
    given = {name for name in environ if name.startswith("OTEL_") and read(name, environ)}
    for name in sorted(given.union(_OTEL_DEFAULTS)):
        if name in given:
            rows.append((name, _masked(name, read(name, environ)), "environment"))
        else:
            rows.append((name, _OTEL_DEFAULTS[name], "default"))
    shown_rows = [row for row in rows if defaults_too or row[2] != "default"]
    report.table(shown_rows or [("All have their defaults.", "", "")])

    pattern = f"{read(variable('redact_pattern'), environ)!r:.80}"
    for problem in resolution.problems + variables.problems(environ):
        report.fail(problem.replace(f"={pattern}", f"={MASK}"))
    near_misses = variables.near_misses(sorted(given))
    for remark in (*misspelt(environ), *near_misses, *variables.unhonoured(environ)):
        report.note(remark)
    _note_missing_requirements(resolution.settings, report)


def show_sdks(report: CheckReport) -> None:
    """List the MCP and OpenTelemetry SDKs that are installed beside this command."""
    report.section("Installed beside this command")
    sdks = registry.packages()
    found = {name: _version(name) for name in (*sdks, "mcp-otel", "opentelemetry-sdk")}
    rows = [(name, number, "") for name, number in found.items() if number]
    report.table([*rows, ("Python", platform.python_version(), sys.executable)])
    if not any(map(found.get, sdks)):
        report.fail(f"no MCP SDK is installed here. Install {' or '.join(sdks)}.")


def show_unrecorded(report: CheckReport) -> None:
    """Name the entries that this user has wrapped, and that leave no history."""
    if sentences := recording.unrecorded():
        report.section("Wrapped servers")
        for sentence in sentences:
            report.note(sentence)


def check_export(settings: Settings, environ: Mapping[str, str], report: CheckReport) -> None:
    """Try the endpoint of each signal that has one."""
    report.section("Export")
    if not settings.enabled:
        report.note(f"{variable('enabled')} is false, so servers stay stock and export nothing")
        return
    targets = {signal: target(signal, environ) for signal in SIGNALS}
    for problem in dict.fromkeys(problem for to in targets.values() for problem in to.problems):
        report.fail(problem)
    if not any(to.exporters for to in targets.values()):
        if read("OTEL_SDK_DISABLED", environ).lower() == "true":
            report.note("OTEL_SDK_DISABLED is true, so nothing is exported")
        else:
            report.note("nothing is exported; that takes OTEL_EXPORTER_OTLP_ENDPOINT")
        return

    sends_deltas = variables.temporality(environ) != "cumulative"
    refusals = probe(
        {signal: to for signal, to in targets.items() if "otlp" in to.exporters},
        environ,
        {"metrics": delta_point()} if sends_deltas else {},
    )
    for signal, to in targets.items():
        where = f"{masked_url(to.endpoint)} ({to.protocol})"
        if refusals.get(signal):
            report.fail(f"{signal} are not accepted at {where}: {refusals[signal]}")
        elif signal in refusals:
            report.ok(f"{signal} are accepted at {where}")
        elif "prometheus" in to.exporters:
            report.note(f"{signal} are served for Prometheus to scrape, which was not tried")
        else:
            report.note(f"{signal} {'go to stderr only' if to.exporters else 'are not exported'}")
    report.note("many hosts do not pass these variables on; repeat them in the server's env block")


def _note_missing_requirements(settings: Settings, report: CheckReport) -> None:
    """Note settings that are valid, but need a model, an extra or a folder that is missing."""
    if settings.sampling in ("fallback", "provider") and not settings.models:
        report.note(
            f"{variable('sampling')}={settings.sampling} needs a model, and {variable('models')} "
            "names none. Unless the server's code does, such requests fail."
        )
    if settings.models and not _version("pydantic-ai-slim"):
        report.note(f"{variable('models')} needs the llm extra, which is not installed here")
    for root in settings.roots:
        if not os.path.isdir(os.path.expanduser(root.folder)):  # noqa: PTH111, PTH112  These never raise.
            report.note(f"the root {root.name!r} in {variable('roots')} is not a folder here")


def _masked(name: str, value: str) -> str:
    if name.endswith("_HEADERS") or Redactor().is_secret(name):
        return MASK
    return masked_url(value) if name.endswith("_ENDPOINT") else value


def _version(distribution: str) -> str:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return ""
