"""The examples of docs/migration.md that need another SDK."""

import pytest

from tests.migrate.booking import book
from tests.support.environments import python_with
from tests.support.process import ROOT

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize(
    ("sdk", "example", "modes"),
    [
        ("mcp==1.30.0", "booking_mcp1.py", ["legacy"]),
        ("fastmcp==4.2.10", "booking_fastmcp4.py", ["legacy", "auto"]),
    ],
)
def test_the_server_asks_the_person(sdk, example, modes):
    answers = book(python_with(sdk), ROOT / "examples" / "migration" / example, *modes)

    assert answers == [["Booked for 4.", "Not booked."]] * len(modes)
