"""Histories that release 0.2.0 wrote give the report that they gave then.

`v1_endings` has a request with every kind of ending: in process and behind the proxy, sampled and
not, and cut short by a closed stdin, SIGTERM, SIGKILL and the server's own exit.
"""

import json
import os
import shutil
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["v1", "v1_endings"])
def test_a_sample_gives_the_same_report(name, folder, command, zone):
    sample = Path(__file__).with_name(name)
    expected = json.loads(sample.with_suffix(".report.json").read_text())
    shutil.copytree(sample, folder)
    for path in folder.iterdir():
        os.utime(path, (2**31, 2**31))  # Git does not keep these times.
    zone("UTC")

    out = command("report", "--format", "json", "--since", "2026-12-01", "--until", "2040-01-01")[1]

    report = json.loads(out)
    assert {key: report[key] for key in expected} == expected  # A later release may add keys.
