"""Run the real command on files in a temporary project."""

import json
from textwrap import dedent, indent
from types import SimpleNamespace

from pyflakes import api, messages, reporter

from mcp_otel.cli import main

FASTMCP = "from fastmcp import Context\n"
MCP1 = "from mcp.server.fastmcp import Context\n"
MCP2 = "from mcp.server.mcpserver import Context\n"
BINDING = "import mcp_otel\n\nlog = mcp_otel.get_logger(__name__)\n"
SETUP_ADVICE = ("dependency", "instrument")


def tool(body, signature="ctx: Context"):
    """A function with this body, which starts on line 3 of a file with one import."""
    return f"async def tool({signature}):\n{indent(dedent(body).strip(), '    ')}\n"


def undefined_names(source):
    found = set()

    class Collect(reporter.Reporter):
        def flake(self, message):
            if isinstance(message, messages.UndefinedName | messages.UndefinedLocal):
                found.add(message.message_args[0])

        def syntaxError(self, filename, message, *_):
            raise SyntaxError(message)

    api.check(source, "file.py", Collect(None, None))
    return found


class Workspace:
    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return path

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def command(self, *arguments):
        status = main(["migrate", *arguments])
        out, err = self._capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    def migrate(self, *arguments):
        """Return the JSON report. `listed` leaves out the rewrites and the advice on set-up."""
        result = self.command("--format", "json", *(arguments or ["."]))
        report = SimpleNamespace(status=result.status, **json.loads(result.out))
        report.findings = [SimpleNamespace(**finding) for finding in report.findings]
        report.listed = [
            finding
            for finding in report.findings
            if finding.status != "rewrite" and finding.rule not in SETUP_ADVICE
        ]
        report.places = [(finding.line, finding.rule) for finding in report.listed]
        return report

    def rewritten(self, source, name="server.py", options=()):
        """Migrate one file, check what must hold for every rewrite, and return the result."""
        path = self.write(name, source)
        before = path.read_bytes()
        self.report = self.migrate(*options, ".")
        after = path.read_bytes()
        assert name in self.report.changed
        compile(after, name, "exec")
        assert undefined_names(after) <= undefined_names(before)
        assert self.migrate(*options, ".").changed == []
        assert path.read_bytes() == after
        return after.decode() if isinstance(source, str) else after

    def untouched(self, source, name="server.py", options=()):
        """Migrate one file that must stay as it is, and return the report."""
        path = self.write(name, source)
        before = path.read_bytes()
        report = self.migrate(*options, ".")
        assert path.read_bytes() == before
        assert report.status == 0
        return report
