"""Read the manual's examples, so that tests can run them."""

import re

from tests.support.process import ROOT


def section(page, heading):
    """Return the text under a second-level heading of a page in `docs/`."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    _, below = text.split(f"\n## {heading}\n")
    return below.partition("\n## ")[0]


def code_block(page, heading, language="python"):
    """Return the one block of code in that language under a second-level heading."""
    (code,) = re.findall(rf"(?s)```{language}\n(.*?)```", section(page, heading))
    return code
