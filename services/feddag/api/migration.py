"""Bringing a database to this release's schema, and refusing one that is ahead of it."""

import logging
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from psycopg import sql
from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError, ProgrammingError

from feddag.api.database import Database
from feddag.api.settings import Settings
from feddag.errors import RunError
from feddag.version import __version__

READER_ROLE = "feddag_reader"
READER_TABLES = ("runs", "rounds", "sites")
MIGRATION_SECONDS = 30  # for a `feddag migrate` that was started beside this process

logger = logging.getLogger(__name__)


def alembic_config() -> Config:
    package = Path(__file__).parents[1]
    # The wheel holds the folder inside the package; a checkout holds it at the top.
    folder = package / "migrations"
    if not folder.is_dir():
        folder = package.parents[1] / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


@cache
def revisions() -> list[str]:
    """The revisions that this release knows, newest first."""
    return [s.revision for s in ScriptDirectory.from_config(alembic_config()).walk_revisions()]


def open_database(settings: Settings, *, upgrade: bool = False, wait: float = 0) -> Database:
    """Connect and check the schema. SQLite is always upgraded, Postgres only on request."""
    database = Database(settings)
    try:
        _wait_for(partial(_connect, database), wait)
        if upgrade or database.embedded:
            migrate(database)
        if upgrade and not database.embedded:
            _admit_reader(database, settings)
        _wait_for(partial(check_schema, database), min(wait, MIGRATION_SECONDS))
    except BaseException:
        database.close()
        raise
    return database


def migrate(database: Database, revision: str = "head") -> None:
    """Upgrade in one transaction. Replicas that start together take turns."""
    with database.write(alone=True) as session:
        _known_revision(session.connection())
        config = alembic_config()
        config.attributes["connection"] = session.connection()
        try:
            command.upgrade(config, revision)
        except DBAPIError as error:
            raise RunError(f"the migration failed and changed nothing: {error.orig}") from None


def check_schema(database: Database) -> None:
    with database.read() as session:
        if _known_revision(session.connection()) != revisions()[0]:
            raise RunError("the database is empty or of an older release; run `feddag migrate`")


def _known_revision(connection: Connection) -> str | None:
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is not None and revision not in revisions():
        raise RunError(
            f"the database has schema {revision}, which is newer than feddag "
            f"{__version__} knows; upgrade feddag, or restore a backup"
        )
    return revision


def _connect(database: Database) -> None:
    try:
        database.engine.connect().close()
    except DBAPIError as error:
        raise RunError(f"cannot open the database: {error.orig}") from None


def _wait_for(attempt: Callable[[], None], seconds: float) -> None:
    deadline, complaint = time.monotonic() + seconds, ""
    while True:
        try:
            return attempt()
        except RunError as error:
            if time.monotonic() >= deadline:
                raise
            if complaint != (complaint := str(error).partition("\n")[0]):
                logger.warning("waiting: %s", complaint)
            time.sleep(0.5)


def _admit_reader(database: Database, settings: Settings) -> None:
    """Let the dashboards' role read runs, rounds and sites, and nothing else."""
    role = sql.Identifier(READER_ROLE)
    with database.write(alone=True) as session:
        find = text("SELECT 1 FROM pg_roles WHERE rolname = :name")
        exists = session.scalar(find, {"name": READER_ROLE})
        connection = session.connection().execution_options(no_parameters=True)
        if settings.reader_password:
            verb = sql.SQL("ALTER" if exists else "CREATE")
            password = settings.reader_password.get_secret_value()
            login = sql.SQL("{} ROLE {} LOGIN PASSWORD {}").format(verb, role, password)
            try:
                with connection.begin_nested():
                    connection.exec_driver_sql(login.as_string())
            except ProgrammingError as error:
                if not exists:
                    raise RunError(
                        f"cannot create the role {READER_ROLE}: {str(error.orig).splitlines()[0]}. "
                        "Have the database's administrator create it."
                    ) from None
                logger.warning("%s keeps the password that its administrator gave it", READER_ROLE)
        if exists or settings.reader_password:
            tables = sql.SQL(", ").join(map(sql.Identifier, READER_TABLES))
            grant = sql.SQL("GRANT SELECT ON {} TO {}").format(tables, role)
            connection.exec_driver_sql(grant.as_string())
