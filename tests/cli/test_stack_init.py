"""`mcp-otel stack init`, from the checkout and from a wheel."""

import codecs
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from mcp_otel.cli import stack as command
from mcp_otel.cli.stack import files, folder

ROOT = Path(__file__).parents[2]
LOKI = "collector/loki.yaml"


def init(directory, *flags, **options):
    command = [sys.executable, "-m", "mcp_otel", "stack", "init", *flags, str(directory)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def files_under(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


@pytest.fixture
def stack(tmp_path):
    directory = tmp_path / "new folder" / "stack"
    result = init(directory, umask=0o077)
    assert result.returncode == 0, result.stderr
    return directory


def test_it_writes_the_compose_file_and_all_that_it_mounts(stack):
    services = yaml.safe_load((stack / "docker-compose.yml").read_text())["services"]
    sources = {mount.split(":")[0] for service in services.values() for mount in service["volumes"]}
    mounted = [source for source in sources if source.startswith(".")]

    assert mounted
    for source in mounted:
        assert (stack / source).exists()
        assert files_under(stack / source) == files_under(ROOT / source)
    assert files_under(stack) == {name: (ROOT / name).read_bytes() for name in files_under(stack)}


def test_the_containers_users_can_read_it_under_a_private_umask(stack):
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in stack.rglob("*")}
    assert modes == {(True, 0o755), (False, 0o644)}


def test_a_second_run_only_restores_what_is_missing(stack):
    before = files_under(stack)
    (stack / LOKI).unlink()

    result = init(stack)

    assert result.stdout.startswith(f"1 written, {len(before) - 1} already up to date")
    assert files_under(stack) == before


def test_a_changed_file_is_named_and_nothing_is_written(stack):
    (stack / LOKI).write_bytes(b"# mine \xff\n")
    (stack / "docker-compose.yml").unlink()
    before = files_under(stack)

    result = init(stack)

    assert result.returncode == 2
    assert f"differ from this version's:\n  {stack / LOKI}\n" in result.stderr
    assert files_under(stack) == before


def test_a_bom_and_crlf_are_not_a_change(stack):
    saved = codecs.BOM_UTF8 + (stack / LOKI).read_bytes().replace(b"\n", b"\r\n")
    (stack / LOKI).write_bytes(saved)

    assert init(stack).returncode == 0
    assert (stack / LOKI).read_bytes() == saved


@pytest.mark.parametrize(
    ("name", "make"),
    [
        (".", Path.touch),
        ("collector", Path.touch),
        # Docker makes a directory where a mounted file is missing.
        (LOKI, Path.mkdir),
        (LOKI, lambda path: path.symlink_to("nowhere")),
    ],
)
def test_something_in_the_way_gets_a_sentence(tmp_path, name, make):
    obstacle = tmp_path / "stack" / name
    obstacle.parent.mkdir(parents=True, exist_ok=True)
    make(obstacle)

    result = init(tmp_path / "stack")

    assert result.returncode == 2
    assert result.stderr.startswith(f"mcp-otel stack: cannot use {obstacle}")
    assert result.stderr.count("\n") == 1


@pytest.fixture
def outdated(stack, monkeypatch, tmp_path):
    """A stack whose Loki file is as an earlier version wrote it."""
    (stack / LOKI).write_bytes(codecs.BOM_UTF8 + b"auth_enabled: false\r\n")
    digests = tmp_path / "digests.txt"
    digests.write_text(files.digest(LOKI, b"auth_enabled: false\n"))
    monkeypatch.setattr(folder, "DIGESTS", digests)
    return stack


def test_upgrade_replaces_unedited_files_and_shows_a_diff_for_the_rest(outdated, capsys):
    compose, data = outdated / "docker-compose.yml", outdated / "data/volume.db"
    compose.write_text(compose.read_text().replace("90d", "1y\x1b[2J"))
    (outdated / "collector/alerts.yaml").unlink()
    data.parent.mkdir()
    data.write_text("mine")
    before = files_under(outdated)

    assert command.main(["init", "--upgrade", str(outdated)]) == 0

    new = {name: (ROOT / name).read_bytes() for name in (LOKI, "collector/alerts.yaml")}
    said = capsys.readouterr().out
    assert files_under(outdated) == before | new
    assert "\n-      - --storage.tsdb.retention.time=1y" in said
    assert "\n+      - --storage.tsdb.retention.time=90d\n" in said
    assert "\x1b" not in said
    assert "1 written, 1 replaced" in said
    assert f"Kept as you edited them:\n  {compose}\n" in said


@pytest.mark.parametrize("name", ["mistyped", "."], ids=["no folder", "another kind"])
def test_upgrade_without_such_a_stack_writes_nothing(stack, name):
    before = files_under(stack)

    result = init(stack / name, "--upgrade", "--kubernetes")

    assert result.returncode == 2
    assert "has no such stack to upgrade" in result.stderr
    assert files_under(stack) == before


def test_upgrade_keeps_the_settings_of_a_kustomization(tmp_path):
    init(tmp_path, "--kubernetes")
    settings = tmp_path / "kustomization.yaml"
    settings.write_text(settings.read_text().replace("namespace: monitoring", "namespace: mine"))
    before = files_under(tmp_path)

    result = init(tmp_path, "--kubernetes", "--upgrade")

    assert "\n-namespace: mine\n+namespace: monitoring\n" in result.stdout
    assert files_under(tmp_path) == before


@pytest.mark.slow
def test_a_wheel_built_from_the_source_archive_writes_the_same_files(stack, tmp_path):
    uv = shutil.which("uv") or ROOT / ".cache/uv/bin/uv"
    subprocess.run([uv, "build", "--quiet", "--out-dir", tmp_path / "dist", ROOT], check=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")

    # -S keeps the checkout, which is installed in this environment, out of reach.
    subprocess.run(
        [sys.executable, "-S", "-m", "mcp_otel", "stack", "init", "out"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        check=True,
    )

    assert files_under(tmp_path / "out") == files_under(stack)
