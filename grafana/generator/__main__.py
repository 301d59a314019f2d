"""Rewrite the generated files, and note the digests by which `stack init --upgrade` knows them."""

from pathlib import Path

from mcp_otel.cli.stack.files import DIGESTS

from .files import generate, unknown_digests

for name, text in generate().items():
    (Path(__file__).parents[2] / name).write_text(text, encoding="utf-8", newline="\n")
    print(name)
with DIGESTS.open("a", encoding="utf-8", newline="\n") as digests:
    digests.writelines(f"{line}\n" for line in unknown_digests())
