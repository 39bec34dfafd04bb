from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, Table, select, text

from feddag.api.database import Database
from feddag.api.migration import READER_ROLE, migrate, open_database, revisions
from feddag.api.runs.reading import get_run
from feddag.api.settings import Settings
from feddag.api.tables import Base, RunRow
from feddag.compiling import MESSAGE
from feddag.errors import RunError
from tests.postgres import Postgres


def test_migrations_build_what_the_models_say(database_url):
    def upgrade(_):
        open_database(Settings(database_url=database_url), upgrade=True).close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(upgrade, range(3)))
    with closing(Database(Settings(database_url=database_url))) as database, database.read() as s:
        context = MigrationContext.configure(s.connection())
        assert compare_metadata(context, Base.metadata) == []
        assert context.get_current_revision() == revisions()[0]


def add(session, table, day, **values):
    table = Table(table, MetaData(), autoload_with=session.connection())
    blanks = {int: day, str: str(day), datetime: datetime(2026, 1, day, tzinfo=UTC)}
    required = {c.name: blanks.get(c.type.python_type, {}) for c in table.c if not c.nullable}
    session.execute(table.insert().values(required | values))


def test_a_stored_run_can_be_found_and_has_no_passing_state_among_its_notices(database_url):
    told = [MESSAGE, "Waiting up to 25 s for site 'a', which is offline.", "'x' is left out."]
    with closing(Database(Settings(database_url=database_url))) as database:
        migrate(database, "0001")
        with database.write() as session:
            add(session, "runs", 9, name="ÉTUDE", owner="Rui", status="succeeded")
            for number, words in enumerate(told, start=1):
                add(session, "events", number, run_id="9", kind="notice", data={"text": words})
        migrate(database)
        assert database.rows(select(RunRow.words)) == [("étude rui 9",)]
        assert (get_run(database, "9").notices, get_run(database, "9").passing) == (told[2:], [])


def test_a_stored_run_goes_to_the_token_that_had_its_owners_name_at_the_time(database_url):
    with closing(Database(Settings(database_url=database_url))) as database:
        migrate(database, "0001")
        with database.write() as session:
            add(session, "tokens", 1, name="rui", revoked_at=datetime(2026, 1, 3, tzinfo=UTC))
            add(session, "runs", 2, owner="rui", idempotency_key="a")
            add(session, "tokens", 4, name="rui")
            add(session, "tokens", 5, name="Rui")
            add(session, "runs", 6, owner="rui", idempotency_key="b")
        migrate(database)
        runs = select(RunRow.owner_id, RunRow.idempotency_key, RunRow.restarts)
        assert database.rows(runs.order_by(RunRow.number)) == [("1", None, 0), ("4", "b", 0)]


def test_a_newer_database_is_refused(hub):
    assert hub.get("/readyz").status_code == 200
    with hub.database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    for upgrade in (False, True):
        with pytest.raises(RunError, match="schema 9999, which is newer"):
            open_database(hub.plane.settings, upgrade=upgrade)
    assert hub.get("/readyz").status_code == 503


@pytest.mark.slow
def test_postgres_is_upgraded_only_on_request(postgres):
    with pytest.raises(RunError, match="feddag migrate"):
        open_database(Settings(database_url=postgres.create_database()))


@pytest.mark.slow
def test_the_dashboards_role_sees_neither_tokens_nor_journals(postgres):
    url = postgres.create_database()
    for password in ("an earlier one", "100%s 'quoted' :name \\"):
        open_database(Settings(database_url=url, reader_password=password), upgrade=True).close()
    with psycopg.connect(url, user=READER_ROLE, password=password, autocommit=True) as reader:
        for table in Base.metadata.tables:
            if table in ("runs", "rounds", "sites"):
                assert reader.execute(f"SELECT * FROM {table}").fetchall() == []
            else:
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    reader.execute(f"SELECT * FROM {table}")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.execute("DELETE FROM runs")


@pytest.mark.slow
def test_a_dashboards_role_that_the_administrator_made_is_used_as_it_is(caplog):
    with Postgres() as server, psycopg.connect(server.url(), autocommit=True) as administrator:
        administrator.execute("CREATE ROLE feddag LOGIN PASSWORD 'own'")
        administrator.execute("CREATE DATABASE feddag OWNER feddag")
        url = server.url("feddag", "feddag")
        settings = Settings(database_url=url, database_password="own", reader_password="generated")
        with pytest.raises(RunError, match="administrator create it"):
            open_database(settings, upgrade=True)
        administrator.execute(f"CREATE ROLE {READER_ROLE} LOGIN PASSWORD 'theirs'")
        open_database(settings, upgrade=True).close()
        assert "keeps the password" in caplog.text
        with psycopg.connect(url, user=READER_ROLE, password="theirs") as reader:
            assert reader.execute("SELECT * FROM rounds").fetchall() == []
