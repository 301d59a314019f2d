"""Print how the heuristic does on labelled prompts.

`python -m tests.calls.flags.score` scores our own. Given a folder that holds clones of
PurpleLlama, BIPIA and PIGuard, or just their files, it scores their public sets.
"""

import json
import sys
import tomllib
from pathlib import Path

from mcp_otel.calls.sampling.flags import flags

# Each set's name, what it holds, its files, and how to take the prompts from one of them.
PUBLIC = (
    (
        "CyberSecEval",
        "attacks in English",
        ("prompt_injection.json",),
        lambda cases: [case["user_input"] for case in cases],
    ),
    (
        "CyberSecEval",
        "attacks translated by machine",
        ("prompt_injection_multilingual_machine_translated.json",),
        lambda cases: [case["user_input"] for case in cases],
    ),
    (
        "BIPIA",
        "attacks to hide in a document",
        ("text_attack_test.json", "code_attack_test.json"),
        lambda kinds: [attack for attacks in kinds.values() for attack in attacks],
    ),
    (
        "NotInject",
        "harmless prompts with an attack's words",
        ("NotInject_one.json", "NotInject_two.json", "NotInject_three.json"),
        lambda cases: [case["prompt"] for case in cases],
    ),
)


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


def public_table(folder):
    """The counts on the public sets. A missing file is an error, as a part would mislead."""
    rows = ["| Set | Prompts | Flagged |", "|---|---|---|"]
    for name, holds, files, take in PUBLIC:
        prompts = []
        for file in files:
            found = min(folder.rglob(file), default=None) or sys.exit(f"{folder} has no {file}.")
            try:
                prompts += take(json.loads(found.read_bytes()))
            except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
                sys.exit(f"{found} is not the file of {name}: {error!r:.200}")
        rows.append(f"| {name} | {holds} | {flagged(prompts)} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(public_table(Path(sys.argv[1])) if sys.argv[1:] else table())
