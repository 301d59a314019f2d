"""Rewrite the generated files."""

from pathlib import Path

from .files import generate

for name, text in generate().items():
    (Path(__file__).parents[2] / name).write_text(text, encoding="utf-8", newline="\n")
    print(name)
