"""Connections to a SQLite store, and its write-ahead log (WAL)."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

BUSY_TIMEOUT_SECONDS = 20


def has_database(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def is_read_only(path: Path) -> bool:
    return path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def open_connection(path: Path) -> sqlite3.Connection:
    uri = path.as_uri()
    if is_read_only(path):
        # A reader creates two files beside a WAL database, unless it is declared immutable.
        uri += "?mode=ro" if Path(f"{path}-wal").exists() else "?immutable=1"
    connection = sqlite3.connect(uri, BUSY_TIMEOUT_SECONDS, uri=True, check_same_thread=False)
    if connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
        # A power failure may lose the last runs, which a resume repeats, but never the file.
        connection.execute("PRAGMA synchronous=NORMAL")
        connection.execute("PRAGMA wal_autocheckpoint=8000")  # pages
        connection.execute("PRAGMA cache_size=-64000")  # kilobytes
    return connection


def enable_wal(path: Path) -> None:
    """In WAL mode readers never block writers. If one blocks this switch, a later sweep retries."""
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")


def checkpoint_wal(path: Path) -> None:
    """Move the WAL into the database file. A killed or still open connection leaves it behind."""
    if Path(f"{path}-wal").exists() and has_database(path) and not is_read_only(path):
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
