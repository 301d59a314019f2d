"""What each server has spent and reserved, in a SQLite file that all its processes share.

The file is a stored format, numbered by `user_version`. Each function blocks, and opens the file
for one transaction, so nothing is left open across a fork.

A reservation that outlives `expires_s` belongs to a process that died during its call. The provider
may have billed that call, so the reservation counts as spent at that time.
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
from mcp_otel.llm.failures import ModelError

VERSION = 1

_SCHEMA = (
    """CREATE TABLE spent (server TEXT, until_s REAL, dollars REAL NOT NULL,
        PRIMARY KEY (server, until_s)) WITHOUT ROWID""",
    """CREATE TABLE reserved (id TEXT PRIMARY KEY, server TEXT NOT NULL,
        expires_s REAL NOT NULL, dollars REAL NOT NULL)""",
    f"PRAGMA user_version = {VERSION}",
)
_SLICES = 100  # A period's spending is kept in this many rows, however many calls it had.
_KEPT_S = 31 * 86400  # The operator may switch to the longest period at any time.
MAX_WAIT_S = 10


def path() -> Path:
    """Return the path of the ledger file."""
    return platformdirs.user_state_path("mcp-otel") / "budget.sqlite3"


def reserve(server: str, budget: Budget, dollars: float, lease_s: float) -> str:
    """Hold `dollars` until `settle` is given the id that this returns.

    If `settle` is not called within `lease_s`, the dollars count as spent.
    """
    with _transaction() as ledger:
        now = time()
        too_old = (server, now - _KEPT_S)
        ledger.execute("DELETE FROM reserved WHERE server = ? AND expires_s < ?", too_old)
        ledger.execute("DELETE FROM spent WHERE server = ? AND until_s < ?", too_old)
        spent, held = ledger.execute(
            """SELECT (SELECT total(dollars) FROM spent WHERE server = ?1 AND until_s > ?2)
                    + total(dollars * (expires_s <= ?3)), total(dollars * (expires_s > ?3))
                FROM reserved WHERE server = ?1 AND expires_s > ?2""",
            (server, now - budget.period_s, now),
        ).fetchone()
        if spent + held + dollars > budget.dollars:
            raise ModelError(
                f"MCP_OTEL_LLM_BUDGET={show('llm_budget', budget)} has no room for a call that may "
                f"cost ${dollars:.4f}: ${spent:.4f} is spent and ${held:.4f} is reserved. "
                "Try again later, ask for fewer tokens, or raise the budget.",
                "over_budget",
            )
        reservation = uuid.uuid4().hex
        # The empty charge records the time, in case the clock is set back during the call.
        row = (reservation, server, max(now + lease_s, _charge(ledger, server, budget, 0)), dollars)
        ledger.execute("INSERT INTO reserved VALUES (?, ?, ?, ?)", row)
    return reservation


def settle(server: str, budget: Budget, reservation: str, dollars: float) -> None:
    """Replace a reservation, even one that has lapsed, with what the call cost."""
    with _transaction() as ledger:
        ledger.execute("DELETE FROM reserved WHERE id = ?", (reservation,))
        _charge(ledger, server, budget, dollars)


def _charge(ledger: sqlite3.Connection, server: str, budget: Budget, dollars: float) -> float:
    """Add to the current slice of the period, and return when that slice ends.

    No charge is dated before an earlier one: if the clock has been set back, the charge would
    lapse early once the clock is put right.
    """
    now, slice_s = time(), budget.period_s / _SLICES
    (latest_s,) = ledger.execute(
        "SELECT max(until_s) FROM spent WHERE server = ? AND until_s < ?", (server, now + _KEPT_S)
    ).fetchone()
    until_s: float = max(math.ceil(now / slice_s) * slice_s, latest_s or 0)
    ledger.execute(
        """INSERT INTO spent VALUES (?, ?, ?) ON CONFLICT (server, until_s)
            DO UPDATE SET dollars = dollars + excluded.dollars""",
        (server, until_s, dollars),
    )
    return until_s


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    try:
        file = path()
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(file, timeout=MAX_WAIT_S, isolation_level=None)) as ledger:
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


def _unusable(why: str, remedy: str) -> ModelError:
    return ModelError(
        "MCP_OTEL_LLM_BUDGET cannot be kept, so no model is called: its ledger, budget.sqlite3 in "
        f"the user's state folder for mcp-otel, cannot be used ({why}). {remedy}.",
        "denied",
    )
