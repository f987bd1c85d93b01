"""The order in which runs were launched, which a wrong clock cannot upset.

Each run has a stamp. It is the time of the launch, or a moment after the latest stamp if the clock shows
less than that. So a new run always comes last, and runs from other homes still find their place by date.
"""

from datetime import UTC, datetime, timedelta
from sqlite3 import Connection
from typing import NamedTuple

from opfarm_results.store.queries import SQL
from opfarm_suites.errors import BadInput

_MOMENT = timedelta(microseconds=1)


class Position(NamedTuple):
    """Sorts as the runs do. The order of arrival decides between equal stamps."""

    stamp: datetime
    arrival: int


def as_text(when: datetime) -> str:
    """ISO 8601 in UTC, which sorts as text."""
    return when.astimezone(UTC).isoformat(timespec="microseconds")


def next_stamp(c: Connection, now: datetime) -> datetime:
    return _after(c.execute(SQL["latest"]).fetchone()[0], now)


def imported_stamp(c: Connection, theirs: datetime) -> datetime:
    """A run keeps the stamp that its own home gave it, but it cannot have been launched after it arrived."""
    return min(theirs, next_stamp(c, datetime.now(UTC)))


def position(c: Connection, id: str) -> Position:
    if (row := c.execute(SQL["position"], (id,)).fetchone()) is None:
        raise BadInput(f"run {id!r} was pruned while it was being read.")
    return Position(datetime.fromisoformat(row["launched"]), row["rowid"])


def place_as_launched(c: Connection, id: str) -> None:
    """Gives an unplaced run the stamp that it would have got at its launch."""
    stamp, arrival = position(c, id)
    stamp = _after(c.execute(SQL["latest_before"], (arrival,)).fetchone()[0], stamp)
    c.execute(SQL["place"], (as_text(stamp), id))
    c.execute(SQL["placed"], (id,))


def _after(latest: str | None, when: datetime) -> datetime:
    return max(when, datetime.fromisoformat(latest) + _MOMENT) if latest else when
