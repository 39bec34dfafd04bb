"""Transactions on Postgres or SQLite."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, Executable, Row, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from feddag.api.settings import Settings
from feddag.errors import InputError

OUTAGES = (OperationalError, InterfaceError, PoolTimeout)
"""What SQLAlchemy raises when the database is down or overloaded."""

ADVISORY_LOCK = int.from_bytes(b"feddag")  # any number that other programs do not use


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self.embedded = url.get_backend_name() == "sqlite"
        connect = _sqlite if self.embedded else _postgres
        self.engine = connect(url, pool_pre_ping=True)
        # A read needs no transaction and no ping, which saves three round trips. After a restart
        # of the database the scheduler's next read fails, and that renews the whole pool.
        self._reader = connect(url, isolation_level="AUTOCOMMIT", pool_reset_on_return=None)

    def rows(self, query: Executable, **parameters: Any) -> Sequence[Row[Any]]:
        """The quick way to read, for a query that is built once."""
        with self._reader.connect() as connection:
            return connection.execute(query, parameters).all()

    def read(self) -> Session:
        return Session(self._reader)

    @contextmanager
    def write(self, *, alone: bool = False) -> Iterator[Session]:
        """One transaction. Those that run `alone` take turns, across all replicas."""
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            if self.embedded:
                # SQLite has no row locks, so every writer takes the one lock before it reads.
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            elif alone:
                session.execute(select(func.pg_advisory_xact_lock(ADVISORY_LOCK)))
            yield session

    def close(self) -> None:
        self.engine.dispose()
        self._reader.dispose()


def _url(settings: Settings) -> URL:
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (ArgumentError, ValueError):
        raise InputError("FEDDAG_DATABASE_URL is not a database URL") from None
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    if url.drivername not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise InputError("FEDDAG_DATABASE_URL must be postgresql://... or sqlite:///FILE")
    password = settings.database_password
    return url.set("postgresql+psycopg", password=password.get_secret_value() if password else None)


def _postgres(url: URL, **options: Any) -> Engine:
    # Without these, a request waits for minutes on a server that has vanished.
    patience = {"connect_timeout": "3", "tcp_user_timeout": "15000", "keepalives_idle": "10"}
    url = url.set(query=patience | dict(url.query))
    engine = create_engine(
        url, pool_size=8, max_overflow=0, pool_timeout=10, hide_parameters=True, **options
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute("SET TIME ZONE 'UTC'")
        # A replica that freezes or is cut off must not keep its locks from the others.
        connection.execute("SET idle_in_transaction_session_timeout = '60s'")
        connection.commit()

    return engine


def _sqlite(url: URL, **options: Any) -> Engine:
    file = Path(str(url.database))
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not file.exists():
            file.touch(mode=0o600)
    except OSError as error:
        raise InputError(f"cannot create the database {file}: {error.strerror}") from None
    engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True, **options)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # a deleted journal leaves the file too

    return engine
