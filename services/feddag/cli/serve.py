"""`feddag serve`, `feddag migrate` and `feddag token`: what the hub's operator runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from feddag.errors import InputError

if TYPE_CHECKING:
    from feddag.api.database import Database

tokens = typer.Typer(help="Manage API tokens, directly in the database.", no_args_is_help=True)


def serve(
    host: Annotated[str | None, typer.Option(help="By default FEDDAG_HOST, or 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="By default FEDDAG_PORT, or 8000.")] = None,
) -> None:
    """Run a hub's REST API, web pages, metrics and queue."""
    from feddag.api import app
    from feddag.api.settings import Settings

    app.serve(Settings.read(host=host, port=port))


def migrate(
    wait: Annotated[float, typer.Option(help="Seconds to wait for the database.")] = 30,
) -> None:
    """Create a hub's database, or upgrade it to this release."""
    from feddag.api.migration import open_database, revisions
    from feddag.api.settings import Settings

    open_database(Settings.read(), upgrade=True, wait=wait).close()
    print(f"The database has schema {revisions()[0]}.")


@tokens.command()
def create(
    name: str,
    role: Annotated[str, typer.Option(help="viewer, researcher or admin.")] = "researcher",
) -> None:
    """Print a new token. It cannot be shown again."""
    from pydantic import ValidationError

    from feddag.api.access.store import OPERATOR, Caller, issue
    from feddag.spec.run import explain

    try:
        holder = Caller.model_validate({"name": name, "role": role})
    except ValidationError as error:
        raise InputError(explain(error)) from None
    with _database() as database:
        print(issue(database, OPERATOR, holder).token)


@tokens.command("list")
def list_() -> None:
    """List the tokens that are in force."""
    from feddag.api.access.store import live_tokens

    with _database() as database:
        for token in live_tokens(database):
            print(f"{token.created_at:%Y-%m-%d}  {token.role:10}  {token.name}")


@tokens.command()
def revoke(name: str) -> None:
    """End a token, by its name."""
    from feddag.api.access import store

    with _database() as database:
        ids = {token.name: token.id for token in store.live_tokens(database)}
        if name not in ids:
            raise InputError(f"no token named {name!r} is in force")
        store.revoke(database, store.OPERATOR, ids[name])


@contextmanager
def _database() -> Iterator["Database"]:
    from feddag.api.migration import open_database
    from feddag.api.problems import Problem
    from feddag.api.settings import Settings

    with closing(open_database(Settings.read())) as database:
        try:
            yield database
        except Problem as problem:
            raise InputError(problem.detail) from None
