"""Both runs of a program are held to one stated outcome, so two equal failures cannot pass."""

import pytest

from tests.stock.harness import check, programs

pytestmark = pytest.mark.parametrize("program", programs(other_sdks=False), ids=str)


def test_without_us_it_does_what_it_states(program, tmp_path):
    check(program, False, tmp_path)


def test_instrumented_it_does_the_same(program, tmp_path):
    check(program, True, tmp_path)
