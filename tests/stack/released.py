"""Earlier releases, from this repository's history."""

import subprocess

from tests.stack.programs import ROOT

FIRST, PREVIOUS = "f00ed1f", "14d63b7"


def unpack(directory, commit=FIRST):
    """Write a release's tree into `directory`, and return that."""
    directory.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"this needs a clone that has {commit}: {archive.stderr}"
    subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)
    return directory
