"""Link each rule to its section of the migration guide."""

from dataclasses import replace

from mcp_otel.migrate.findings import Finding, Status

PAGE = "docs/migration.md"
NEWER_SDK = "from-mcp-1x-to-2x"
_RULES = {
    "instrument": ("instrument", "dependency"),
    "logging": (
        *("log-call", "log-message", "wrapped-context", "set-level", "stdout", "was-silent"),
        *("repeated", "own-context", "stand-in", "mocked-context"),
    ),
    "elicitation": ("elicitation", "server-request"),
    "sampling": ("sampling", "include-context", "models"),
    "roots": ("roots", "roots-changed"),
    "what-else-is-gone": (
        *("ping", "change-notification", "subscribe", "handshake", "session-state"),
        *("resumption", "tasks", "not-found-code"),
    ),
}
SECTIONS = {rule: section for section, rules in _RULES.items() for rule in rules}


def with_guide_link(finding: Finding, section: str = "") -> Finding:
    """Append a link to the guide to a finding that leaves the user work to do."""
    if finding.status in (Status.REWRITE, Status.ERROR) or PAGE in finding.message:
        return finding
    section = section or SECTIONS[finding.rule]
    return replace(finding, message=f"{finding.message} (see {PAGE}#{section})")
