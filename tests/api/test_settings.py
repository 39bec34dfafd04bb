"""The settings, and the commands that need nothing but the database."""

from unittest.mock import ANY

import pytest
from typer.testing import CliRunner

from feddag.api.database import Database
from feddag.api.settings import Settings
from feddag.cli.main import app
from feddag.errors import InputError
from tests.api.hub import Hub


def feddag(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_a_secret_comes_from_a_variable_or_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDDAG_DATABASE_URL", "postgresql://feddag@database/feddag")
    monkeypatch.setenv("FEDDAG_DATABASE_PASSWORD_FILE", str(tmp_path / "password"))
    with pytest.raises(InputError, match="FEDDAG_DATABASE_PASSWORD_FILE cannot be read"):
        Settings.read()
    (tmp_path / "password").write_text("p@ss/word%\n")
    assert Database(Settings.read()).engine.url.password == "p@ss/word%"
    assert "p@ss" not in repr(Settings.read())
    monkeypatch.setenv("FEDDAG_DATABASE_PASSWORD", "another")
    with pytest.raises(InputError, match="not both"):
        Settings.read()


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("FEDDAG_ADMIN_TOKEN", "hunter2"),
        ("FEDDAG_MAX_RUNNING", "hunter2"),
        ("FEDDAG_DATABASE_URL", "mysql://root:hunter2@database/feddag"),
    ],
)
def test_a_bad_setting_is_named_but_not_quoted(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=variable) as raised:
        Database(Settings.read())
    assert "hunter2" not in str(raised.value)


def test_migrate_and_a_first_token(database_url, make_hub, monkeypatch):
    monkeypatch.setenv("FEDDAG_DATABASE_URL", database_url)
    assert "has schema" in feddag("migrate")
    token = feddag("token", "create", "first", "--role", "admin").strip()
    hub = make_hub()
    assert hub.get("/v1/me", role=token).json() == {"id": ANY, "name": "first", "role": "admin"}
    assert feddag("token", "list").split()[1:] == ["admin", "first"]
    for arguments in (["first"], ["second", "--role", "king"], ["two\nlines"]):
        with pytest.raises(InputError):
            feddag("token", "create", *arguments)
    feddag("token", "revoke", "First ")
    assert hub.get("/v1/me", role=token).status_code == 401


def test_tokens_go_to_the_hubs_own_database_and_never_make_another(command, tmp_path):
    with Hub(f"sqlite:///{tmp_path}/state/control-plane.db") as hub:
        for arguments in (["create", "ana"], ["list"], ["revoke", "ana"]):
            code, printed, error = command("token", *arguments)
            assert (code, printed, "--state-dir" in error) == (2, "", True)
        assert not (tmp_path / ".feddag").exists()
        _, token, _ = command("token", "create", "ana", "--state-dir", "state")
        assert hub.get("/v1/me", role=token.strip()).json()["name"] == "ana"
