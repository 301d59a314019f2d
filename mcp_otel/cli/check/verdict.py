"""Turn what came of an entry's trial into its health, with no secret in what is quoted."""

import asyncio
import os
import re
from contextlib import suppress

from mcp_otel.cli.check.report import credentials, without
from mcp_otel.cli.check.trial import Outcome, Trial
from mcp_otel.core import names
from mcp_otel.core.redact.redactor import Redactor
from mcp_otel.core.redact.values import clean, clean_text, redact_with
from mcp_otel.core.settings import resolve
from mcp_otel.history.report.health import WORKING, Health, Note, health_of
from mcp_otel.history.report.sections import stdout_faults
from mcp_otel.history.report.server_ends import end_of
from mcp_otel.proxy.observing.output.parsing import decoded
from mcp_otel.proxy.observing.output.recorder import OutputRecorder

_MAX_EVIDENCE = 2000
_WORD = re.compile(r"""[^\s=:@/&"']+""")
_KEY_LIKE = re.compile(r"(?![~./$]|\w+://|[A-Za-z]:[\\/])(?=.*[0-9])\S{8,}")
"""This matches a value that may be a key under any name. It is no path, address or plain word."""


def judge(trial: Trial, outcome: Outcome, notes: list[Note]) -> Health:
    """Return an entry's health. Secrets are masked even if MCP_OTEL_REDACT is off."""
    name, settings = trial.server.name, resolve(environ=trial.env).settings
    redact_with(redactor := Redactor(settings.redact_keys, settings.redact_pattern))
    secrets = _secrets(trial, redactor)
    junk = without(secrets, "\n".join(outcome.junk))
    said = asyncio.run(_last_said(junk, without(secrets, outcome.stderr)))

    state, cause = outcome.state, None
    if outcome.end:
        end = end_of(name, 0, {**outcome.end, names.LAST_SAID: said})
        state, cause = end.state, end.note
    elif state != WORKING:
        cause = Note(name, outcome.summary, outcome.evidence or said)
    if cause:
        cause.evidence = clean_text(without(secrets, cause.evidence), _MAX_EVIDENCE)
    banner = decoded(clean_text(junk).encode()).partition("\n")[0].strip()
    if junk and not (cause and banner in cause.evidence):
        summary = stdout_faults.summary_of(names.NOT_JSON_RPC)
        notes = [
            Note(name, summary, clean_text(banner, stdout_faults.MAX_QUOTE_CHARACTERS)),
            *notes,
        ]
    return health_of(name, state, cause, notes)


async def _last_said(stdout: str, stderr: str) -> str:
    """Read the output as the proxy does, which needs a running loop."""
    recorder = OutputRecorder(is_logging=False)
    for stream, text in (("stdout", stdout), ("stderr", stderr)):
        for line in text.encode(errors="backslashreplace").splitlines():
            recorder.record(line, stream, [], None)
    return recorder.last_said()


def _secrets(trial: Trial, redactor: Redactor) -> list[str]:
    """Return the values that the server was given, and might echo without their names."""
    server = trial.server
    named = [value for name, value in trial.env.items() if redactor.is_secret(name)]
    # A name such as PWD or KEY_FILE sounds secret, but holds a path that an error should show.
    secrets = [value for value in named if value.strip() and not os.path.exists(value)]  # noqa: PTH110
    secrets += [value.split()[-1] for value in secrets]
    secrets += filter(_KEY_LIKE.fullmatch, server.env.values())
    given = [*server.command, *server.env.values(), server.url or ""]
    for text, masked in zip(given, clean(given), strict=False):
        secrets += set(_WORD.findall(text)) - set(_WORD.findall(str(masked)))
    with suppress(ValueError):  # A malformed address has no parts.
        secrets += credentials(server.url or "", server.headers)
    return secrets
