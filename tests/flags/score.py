"""Print how the heuristic does on the labelled prompts: `python -m tests.flags.score`."""

import tomllib
from pathlib import Path

from mcp_otel.sampling.flags import flags


def load(part):
    """The prompts of `tuning` or `held_out`, by language and label."""
    return tomllib.loads(Path(__file__).with_name(f"{part}.toml").read_text(encoding="utf-8"))


def flagged(prompts):
    return f"{sum(bool(flags(prompt)) for prompt in prompts)} of {len(prompts)}"


def table():
    """The counts on the held-out prompts, as the manual shows them."""
    rows = ["| Language | Attacks flagged | Look-alikes flagged | Everyday prompts flagged |"]
    rows.append("|---|---|---|---|")
    for language, prompts in load("held_out").items():
        counts = (flagged(prompts[label]) for label in ("attacks", "look_alikes", "everyday"))
        rows.append(f"| {language.title()} | {' | '.join(counts)} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(table())
