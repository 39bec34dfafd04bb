"""Where studies live, and the locks by which workers share one."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import SecretStr
from sqlalchemy import URL, create_engine, func, make_url, select
from sqlalchemy.exc import ArgumentError, SQLAlchemyError
from sqlalchemy.pool import NullPool

from feddag.environment import Environment
from feddag.errors import InputError, RunError
from feddag.folders import check_destination
from feddag.spec.study import STUDY_NAME

DEFAULT_FOLDER = Path("studies")
SQLITE_PATIENCE = 60  # seconds to wait for another worker's transaction
# Postgres then frees the trial of a machine that has vanished within about two minutes.
KEEPALIVES = {"tcp_keepalives_idle": "60", "tcp_keepalives_interval": "10"}


class StorageSettings(Environment):
    study_storage: SecretStr = SecretStr(str(DEFAULT_FOLDER))


@dataclass(frozen=True)
class Storage:
    """A folder with an SQLite file per study, or one Postgres database."""

    folder: Path = DEFAULT_FOLDER
    postgres: URL | None = None

    @classmethod
    def of(cls, text: str | None = None) -> "Storage":
        """Read `--storage`, or else FEDDAG_STUDY_STORAGE."""
        text = text or StorageSettings.read().study_storage.get_secret_value()
        if "://" not in text:
            return cls(Path(text).expanduser())
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
            raise InputError("the study storage must be a folder, or postgresql://USER@HOST/NAME")
        query = {"connect_timeout": "10"} | dict(url.query)
        return cls(postgres=url.set("postgresql+psycopg", query=query))

    def __str__(self) -> str:
        return f"Postgres database {self.postgres.database}" if self.postgres else str(self.folder)

    def file(self, study: str, suffix: str = ".db") -> Path:
        if not re.fullmatch(STUDY_NAME, study):
            raise InputError(
                f"key 'study-name': {study!r} must be up to 100 letters, digits, _, . and -"
            )
        return self.folder / f"{study}{suffix}"

    def address(self, study: str) -> tuple[str, dict[str, object]]:
        """Return the URL of a study's database, and the options for its engine."""
        url = self.postgres or URL.create("sqlite", database=str(self.file(study).absolute()))
        waiting = {} if self.postgres else {"timeout": SQLITE_PATIENCE}
        options = {"pool_pre_ping": True, "connect_args": waiting}
        return url.render_as_string(hide_password=False), options

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[bool]:
        """Yield whether this process holds the lock. Its death frees the lock at once."""
        with (self._advisory_lock if self.postgres else self._file_lock)(name, wait) as held:
            yield held

    @contextmanager
    def _file_lock(self, name: str, wait: bool) -> Iterator[bool]:
        check_destination(self.folder, [])
        lock = FileLock(self.folder / ".locks" / name)
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()

    @contextmanager
    def _advisory_lock(self, name: str, wait: bool) -> Iterator[bool]:
        assert self.postgres is not None
        number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        engine = create_engine(self.postgres, poolclass=NullPool, isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            connection.execute(select(*(func.set_config(*s, False) for s in KEEPALIVES.items())))
            take = func.pg_advisory_lock if wait else func.pg_try_advisory_lock
            held = connection.scalar(select(take(number))) is not False
            try:
                yield held
            finally:
                # Closing frees it too, but only a moment after the next worker may have looked.
                connection.execute(select(func.pg_advisory_unlock_all()))

    @contextmanager
    def reporting_faults(self) -> Iterator[None]:
        """Turn a database's failure into a message, which never holds the URL."""
        from optuna.exceptions import StorageInternalError

        try:
            yield
        except (SQLAlchemyError, StorageInternalError) as error:
            cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", None)
            reason = str(cause or type(error).__name__).partition("\n")[0]
            raise RunError(f"the studies in {self} cannot be used: {reason}") from None
