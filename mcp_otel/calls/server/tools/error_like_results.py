"""Notice a tool's result that reads as an error although it lacks `isError`."""

from mcp_otel.calls.call import Call
from mcp_otel.calls.ending import text_of
from mcp_otel.core import names
from mcp_otel.core.protocol import Json
from mcp_otel.core.redact import errors
from mcp_otel.core.redact.lazy_regex import compiled
from mcp_otel.process.diagnostics import guarded
from mcp_otel.process.runtime import runtime
from mcp_otel.process.state import ProcessState

MAX_CHARACTERS = 1000
"""A longer text is taken for a document, whatever it begins with."""
_ERROR_LIKE = compiled(
    r"""(?ix) \W{0,8}+ (?:
        (?:(?:api|http|tool|server|request|unexpected|internal|fatal|\w++(?=\ error:))\ )?
            (?:[\w.]*(?:error|exception)|failed|failure)
            [\])*]*+ (?:\s?[:!(]|\ -|\ [0-9]{3}\b|\.?\Z)
        | error (?:\]|\ (?:while|when|occurred|(?!handling|logging|reporting|tracking)\w+ing)\b)
        | an\ (?:\w+\ )?error\ (?:has\ )?occurred | (?:failed|unable)\ to\b | could\ not\b
        | (?:\w++\ ){1,2}failed(?::|\ with\b) | traceback\ \(most
        | rate\ limit(?:ed|\ exceeded|\ reached) | too\ many\ requests | unauthorized\W*+\Z
        | (?:permission|access)\ denied | (?:http\ )?[45][0-9]{2}\ (?:client|server|unauthorized
            |forbidden|not\ found|too\ many|internal|bad|service)\b
    )
    | \s*+\{ [^{\[]*? (?: "error"\s*:\s*(?:"[^"]|\{\s*"|true) | "status"\s*:\s*"(?:error|failed)"
        | "(?:ok|success)"\s*:\s*false )
    """
)


class _ToolsSeen(ProcessState):
    is_per_test = True

    def __init__(self) -> None:
        self.tools: set[tuple[str, str | None]] = set()


def reads_as_error(text: str) -> bool:
    """Whether a short text begins as the message of an error does."""
    return len(text) <= MAX_CHARACTERS and bool(_ERROR_LIKE.match(text))


@guarded
def note(call: Call, result: Json) -> None:
    """Mark the call if its result reads as an error. The text is kept only once that repeats."""
    text = text_of(result)
    if reads_as_error(text):
        seen, tool = runtime.state(_ToolsSeen).tools, (call.server.label, call.tool)
        call.late_facts[names.READS_AS_ERROR] = errors.reason_text(text) if tool in seen else ""
        seen.add(tool)
