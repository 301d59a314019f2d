"""The programs that need fastmcp or mcp 1.x, in the environments of the conformance rows."""

import pytest

from tests.stock.harness import check, programs

pytestmark = pytest.mark.parametrize("program", programs(other_sdks=True), ids=str)


def test_without_us_it_does_what_it_states(program, tmp_path):
    check(program, False, tmp_path)


def test_instrumented_it_does_the_same(program, tmp_path):
    check(program, True, tmp_path)
