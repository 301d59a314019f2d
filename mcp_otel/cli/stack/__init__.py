"""`mcp-otel stack init DIR`: write the stack's files, for compose or for Kubernetes."""

import argparse
import shlex
from pathlib import Path

from mcp_otel.cli import terminal
from mcp_otel.cli.stack import files
from mcp_otel.cli.stack.folder import Folder
from mcp_otel.core.command_error import CommandError
from mcp_otel.core.text import printable

_EXAMPLES = """\
examples:
  mcp-otel stack init observability
  mcp-otel stack init --upgrade observability
  mcp-otel stack init --kubernetes deploy/mcp-otel"""


def main(argv: list[str]) -> int:
    """Write the files. Without `--upgrade`, write nothing at all if one differs."""
    options = _parser().parse_args(argv)
    directory: Path = options.directory.expanduser()
    with terminal.output():
        try:
            folder = Folder(
                directory, files.kubernetes() if options.kubernetes else files.compose()
            )
            _check_upgrade_flag(folder, directory, upgrade=options.upgrade)
            folder.write()
            diffs = [line for path in folder.edited for line in folder.diff(path)]
        except OSError as error:
            raise CommandError(
                f"cannot use {error.filename or directory}: {error.strerror}. "
                "Clear that path, or name a directory that you can write to."
            ) from None
        for line in diffs:
            print("\t".join(map(printable, line.split("\t"))))
        print(_summary(folder, directory))
        print(_next_steps(directory, kubernetes=options.kubernetes, upgrade=options.upgrade))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mcp-otel stack",
        description="Write the Collector, Prometheus, Loki, Tempo and Grafana files into DIR.\n"
        "A file that you have edited is never overwritten.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("action", choices=["init"])
    parser.add_argument("directory", metavar="DIR", type=Path)
    parser.add_argument(
        "--kubernetes",
        action="store_true",
        help="write Kustomize manifests, for a cluster that has the Prometheus Operator",
    )
    parser.add_argument(
        "--upgrade",
        action="store_true",
        help="replace the files that you have not edited, and show a diff for the rest",
    )
    return parser


def _check_upgrade_flag(folder: Folder, directory: Path, *, upgrade: bool) -> None:
    differing = sorted(folder.outdated + folder.edited)
    if differing and not upgrade:
        raise CommandError(
            "nothing was written, because these files differ from this version's:"
            f"{_indented_list(differing)}\n"
            "Add --upgrade to replace those that you have not edited, and see a diff for the rest."
        )
    if upgrade and not differing and not folder.current:
        raise CommandError(
            f"{directory} has no such stack to upgrade. Leave out --upgrade to write a new one. "
            "Manifests for Kubernetes need --kubernetes, and compose files must not have it."
        )


def _summary(folder: Folder, directory: Path) -> str:
    replaced = f"{len(folder.outdated)} replaced, " if folder.outdated else ""
    text = (
        f"{len(folder.missing)} written, {replaced}"
        f"{len(folder.current)} already up to date, in {directory}."
    )
    if folder.edited:
        text += (
            f"\nKept as you edited them:{_indented_list(folder.edited)}\n"
            "Take what you need from the diff above, or delete a file and run this again."
        )
    return text


def _next_steps(directory: Path, *, kubernetes: bool, upgrade: bool) -> str:
    if kubernetes:
        return (
            f"Check the settings: {directory / 'kustomization.yaml'}\n"
            f"Apply them:         kubectl apply -k {shlex.quote(str(directory))}\n"
            "Point servers at:   OTEL_EXPORTER_OTLP_ENDPOINT=http://mcp-otel-collector.NAMESPACE:4318"
        )
    compose = f"docker compose -f {shlex.quote(str(directory / 'docker-compose.yml'))}"
    start = f"{compose} up -d"
    if upgrade:
        return (
            f"Restart the stack, which keeps its volumes: {start} --force-recreate\n"
            f"If Grafana's password is still admin, change it: {compose} exec grafana "
            "grafana cli admin reset-admin-password NEW_PASSWORD"
        )
    return (
        f"Start the stack:   {start}\n"
        "Point servers at:  OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318\n"
        "Open Grafana:      http://127.0.0.1:3000\n"
        f"admin's password:  {compose} exec grafana cat /var/lib/grafana/admin-password"
    )


def _indented_list(paths: list[Path]) -> str:
    return "".join(f"\n  {path}" for path in paths)
