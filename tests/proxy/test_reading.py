"""Cutting, editing and reading lines, in process."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_otel.proxy.observing.output.parsing import parse
from mcp_otel.proxy.relay import lines, splice

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a"\\{}[],: é😀', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from("abc"), JSON), st.sampled_from([None, 1]), st.booleans())
def test_a_splice_sets_its_members_and_nothing_else(value, indent, is_ascii):
    raw = json.dumps(value, indent=indent, ensure_ascii=is_ascii).encode()
    inner = value["a"] if isinstance(value.get("a"), dict) else {}

    spliced = splice.merged(raw, splice.Merge(a=splice.Merge(b="é")))

    assert json.loads(spliced) == value | {"a": inner | {"b": "é"}}
    assert list(splice.elements(b" [%b , %b]" % (raw, spliced))) == [raw, spliced]


@given(st.lists(st.binary(min_size=1, max_size=6).map(lambda data: data.replace(b"\0", b"\n"))))
def test_lines_lose_no_byte_however_they_are_cut(chunks):
    cutter = lines.LineSplitter(4)

    pieces = [piece for chunk in [*chunks, b""] for piece in cutter.feed(chunk)]

    assert b"".join(data for data, _ in pieces) == b"".join(chunks)
    short = [line for line in b"".join(chunks).split(b"\n") if 0 < len(line) <= 4]
    assert [data.rstrip(b"\n") for data, whole in pieces if whole and data != b"\n"] == short


@pytest.mark.parametrize(
    "line, expected",
    [
        (b"ERROR: plain\r\n", ("info", "ERROR: plain", None, {})),
        (b"\x1b[32mgreen\x1b[0m \xff", ("info", "green \\xff", None, {})),
        (b'{"level":"WARN","msg":"slog","n":1}', ("warning", "slog", None, {"n": 1})),
        (b'{"level":"ERROR+2","msg":"slog"}', ("error", "slog", None, {})),
        (b'{"level":30,"msg":"pino"}', ("info", "pino", None, {})),
        (b'{"level":60,"msg":"pino"}', ("critical", "pino", None, {})),
        (b'{"level":"verbose","message":"winston"}', ("debug", "winston", None, {})),
        (b'{"level":"error","event":"e","logger":"db"}', ("error", "e", "db", {})),
        (b'{"levelname":"ERROR","message":"m"}', ("error", "m", None, {})),
        (b'{"level":"TRACE","fields":{"message":"rust","n":1}}', ("debug", "rust", None, {"n": 1})),
        (b'{"level":"loud","a":[1]}', ("info", "", None, {"level": "loud", "a": [1]})),
        (b"{not json", ("info", "{not json", None, {})),
    ],
)
def test_a_line_keeps_its_level_and_fields(line, expected):
    assert parse(line) == expected
