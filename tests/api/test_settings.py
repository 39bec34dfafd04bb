"""The settings, and the commands that need nothing but the database."""

import pytest
from typer.testing import CliRunner

from feddag.api.database import Database
from feddag.api.settings import Settings
from feddag.cli.main import app
from feddag.errors import InputError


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
    assert hub.get("/v1/me", role=token).json() == {"name": "first", "role": "admin"}
    assert feddag("token", "list").split()[1:] == ["admin", "first"]
    for arguments in (["first"], ["second", "--role", "king"], ["two\nlines"]):
        with pytest.raises(InputError):
            feddag("token", "create", *arguments)
    feddag("token", "revoke", "first")
    assert hub.get("/v1/me", role=token).status_code == 401
