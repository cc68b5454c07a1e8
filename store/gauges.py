"""Numbers that a host's commands leave for its heartbeat, such as answers that could not be recorded."""

from .home import Home

_MIGRATIONS = ("CREATE TABLE gauges (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID",)


class Gauges:
    def __init__(self, home: Home) -> None:
        self._db = home.host_db
        self._db.migrate("gauges", _MIGRATIONS)

    def set(self, name: str, value: int) -> None:
        with self._db.write() as connection:
            connection.execute("INSERT OR REPLACE INTO gauges VALUES (?, ?)", (name, value))

    def add(self, name: str, step: int = 1) -> None:
        with self._db.write() as connection:
            connection.execute(
                "INSERT INTO gauges VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = value + ?2", (name, step)
            )

    def all(self) -> dict[str, int]:
        return dict(self._db.rows("SELECT name, value FROM gauges"))
