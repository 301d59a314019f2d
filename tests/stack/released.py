"""The first release, from this repository's history."""

import subprocess

from tests.stack.programs import ROOT

COMMIT = "f00ed1f"


def unpack(directory):
    """Write its tree into `directory`, and return that."""
    directory.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"this needs a clone that has {COMMIT}: {archive.stderr}"
    subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)
    return directory
