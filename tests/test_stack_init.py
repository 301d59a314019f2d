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

ROOT = Path(__file__).parents[1]
LOKI = "collector/loki.yaml"


def init(directory, **options):
    command = [sys.executable, "-m", "mcp_otel", "stack", "init", str(directory)]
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
