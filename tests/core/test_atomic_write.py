import pytest

from mcp_otel.core.atomic_write import FileChanged, replace_file


def test_a_file_that_changed_since_it_was_read_is_left_alone(tmp_path):
    path = tmp_path / "mcp.json"
    path.write_bytes(b"written by the host")

    with pytest.raises(FileChanged):
        replace_file(path, b"what was read", b"edited")

    assert path.read_bytes() == b"written by the host"
    assert list(tmp_path.iterdir()) == [path]
