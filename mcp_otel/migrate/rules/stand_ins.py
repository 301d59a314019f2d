"""Find classes that are passed in place of a context, which rewritten calls no longer reach."""

from collections.abc import Iterator

from mcp_otel.migrate.analysis.contexts import ContextAnalysis
from mcp_otel.migrate.findings import Finding, Status


def find(contexts: ContextAnalysis) -> Iterator[Finding]:
    for module, cls in contexts.project_context_classes:
        if not contexts.is_used_in_annotation(cls):
            text = (
                f"where `{cls.name}` is passed as a context, rewritten calls go to the logger "
                "and no longer reach it"
            )
            yield module.finding(cls, Status.ADVICE, "stand-in", text)
