from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

from feddag.api.database import Database
from feddag.api.migration import READER_ROLE, migrate, open_database, revisions
from feddag.api.settings import Settings
from feddag.api.tables import Base
from feddag.errors import RunError
from tests.api.hub import training_round


def test_migrations_build_what_the_models_say(database_url):
    def upgrade(_):
        open_database(Settings(database_url=database_url), upgrade=True).close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(upgrade, range(3)))
    with closing(Database(Settings(database_url=database_url))) as database, database.read() as s:
        context = MigrationContext.configure(s.connection())
        assert compare_metadata(context, Base.metadata) == []
        assert context.get_current_revision() == revisions()[0]


def test_a_database_of_the_first_release_is_upgraded_and_used(database_url, make_hub, result_files):
    with closing(Database(Settings(database_url=database_url))) as database:
        migrate(database, "0001")
        with database.write() as session:
            for statement in Path(__file__).with_name("schema_0001.sql").read_text().split(";\n"):
                if statement.strip():
                    session.execute(text(statement), {"content": b"stored"})
    hub = make_hub()
    hub.tokens["admin"] = "a-token-of-the-first-release"
    done, failed = "00000000000000a1", "00000000000000a2"
    assert [run["id"] for run in hub.get("/v1/runs").json()["items"]] == [failed, done]
    assert hub.get(f"/v1/runs/{done}/edges.csv").content == b"stored"
    assert hub.get(f"/v1/runs/{failed}/rounds").json()["items"][0]["rho"] == 10

    hub.post(f"/v1/runs/{failed}/resume").raise_for_status()
    hub.scheduler.tick()
    assert [node.name for node in hub.link.nodes()] == ["north"]
    store = hub.claim(failed)
    assert store.read(1) == ("digest", b"stored")
    store.round(training_round(2))
    store.succeed(result_files)
    assert (hub.run(failed)["status"], hub.run(failed)["rounds"]) == ("succeeded", 2)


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
