"""What each server has spent and reserved, in a SQLite file that all its processes share.

The file is a stored format, numbered by `user_version`. Each function blocks, and opens the file
for one transaction, so nothing is left open across a fork.
"""

import math
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from time import time

import platformdirs

from mcp_otel.core.setting_values import Budget, show
from mcp_otel.providers.failures import ModelError

VERSION = 1

_SCHEMA = (
    """CREATE TABLE spent (server TEXT, until_s REAL, dollars REAL NOT NULL,
        PRIMARY KEY (server, until_s)) WITHOUT ROWID""",
    """CREATE TABLE reserved (id TEXT PRIMARY KEY, server TEXT NOT NULL,
        expires_s REAL NOT NULL, dollars REAL NOT NULL)""",
    f"PRAGMA user_version = {VERSION}",
)
_SLICES = 100  # A period's spending is summed in so many rows, however many calls it had.
_KEPT_S = 31 * 86400  # The longest period, as the operator may change to it.
_LONGEST_WAIT_S = 10


def path() -> Path:
    """Return where the ledger is."""
    return platformdirs.user_state_path("mcp-otel") / "budget.sqlite3"


def reserve(server: str, budget: Budget, dollars: float, lease_s: float) -> str:
    """Hold `dollars` until `settle` is given the id that this returns, or for `lease_s`."""
    with _transaction() as ledger:
        now = time()
        ledger.execute("DELETE FROM reserved WHERE expires_s <= ?", (now,))
        ledger.execute(
            "DELETE FROM spent WHERE server = ? AND until_s < ?", (server, now - _KEPT_S)
        )
        spent, held = ledger.execute(
            """SELECT (SELECT total(dollars) FROM spent WHERE server = ?1 AND until_s > ?2),
                (SELECT total(dollars) FROM reserved WHERE server = ?1)""",
            (server, now - budget.period_s),
        ).fetchone()
        if spent + held + dollars > budget.dollars:
            raise ModelError(
                f"MCP_OTEL_LLM_BUDGET={show('llm_budget', budget)} has no room for a call that may "
                f"cost ${dollars:.4f}: ${spent:.4f} is spent and ${held:.4f} is reserved. "
                "Try again later, ask for fewer tokens, or raise the budget.",
                "over_budget",
            )
        reservation = uuid.uuid4().hex
        row = (reservation, server, now + lease_s, dollars)
        ledger.execute("INSERT INTO reserved VALUES (?, ?, ?, ?)", row)
    return reservation


def settle(server: str, budget: Budget, reservation: str, dollars: float) -> None:
    """Replace a reservation, even one that has lapsed, with what the call cost."""
    slice_s = budget.period_s / _SLICES
    with _transaction() as ledger:
        ledger.execute("DELETE FROM reserved WHERE id = ?", (reservation,))
        ledger.execute(
            """INSERT INTO spent VALUES (?, ?, ?) ON CONFLICT (server, until_s)
                DO UPDATE SET dollars = dollars + excluded.dollars""",
            (server, math.ceil(time() / slice_s) * slice_s, dollars),
        )


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    try:
        file = path()
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(
            sqlite3.connect(file, timeout=_LONGEST_WAIT_S, isolation_level=None)
        ) as ledger:
            ledger.execute("BEGIN IMMEDIATE")
            (version,) = ledger.execute("PRAGMA user_version").fetchone()
            if version == 0:
                for statement in _SCHEMA:
                    ledger.execute(statement)
            elif version != VERSION:
                raise _unusable(f"it has format {version}", "Upgrade mcp-otel")
            yield ledger
            ledger.execute("COMMIT")
    except (OSError, sqlite3.Error) as error:
        why = getattr(error, "strerror", None) or str(error)
        raise _unusable(why, "Make it writable, or delete it to start from zero") from None


def _unusable(why: str, mend: str) -> ModelError:
    return ModelError(
        "MCP_OTEL_LLM_BUDGET cannot be kept, so no model is called: its ledger, budget.sqlite3 in "
        f"the user's state folder for mcp-otel, cannot be used ({why}). {mend}.",
        "denied",
    )
