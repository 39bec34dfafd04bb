"""`feddag serve`, `feddag migrate` and `feddag token`: what the hub's operator runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feddag.errors import InputError
from feddag.names import listing
from feddag.terminal import plain, tell

if TYPE_CHECKING:
    from feddag.api.database import Database

tokens = typer.Typer(help="Manage API tokens, directly in the database.", no_args_is_help=True)
StateDir = Annotated[
    Path,
    typer.Option(help="The state folder of `feddag up`. Ignored if FEDDAG_DATABASE_URL is set."),
]
STATE_DIR = Path(".feddag")


def serve(
    host: Annotated[
        str | None,
        typer.Option(help="The address to listen on. By default FEDDAG_HOST, or 127.0.0.1."),
    ] = None,
    port: Annotated[int | None, typer.Option(help="By default FEDDAG_PORT, or 8000.")] = None,
) -> None:
    """Run a hub's REST API, web pages, metrics and queue."""
    from feddag.api import app
    from feddag.api.settings import Settings

    app.serve(Settings.read(host=host, port=port))


def migrate(
    wait: Annotated[float, typer.Option(help="Seconds to wait for the database.")] = 300,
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
    state_dir: StateDir = STATE_DIR,
) -> None:
    """Print a new token. It cannot be shown again."""
    from pydantic import ValidationError

    from feddag.api.access.store import OPERATOR, Caller, issue
    from feddag.spec.mistakes import explain

    try:
        holder = Caller.model_validate({"name": name, "role": role})
    except ValidationError as error:
        raise InputError(explain(error)) from None
    with _database(state_dir) as database:
        print(issue(database, OPERATOR, holder).token)


@tokens.command("list")
def list_(state_dir: StateDir = STATE_DIR) -> None:
    """List the tokens that are in force."""
    from feddag.api.access.store import live_tokens

    with _database(state_dir) as database:
        for token in live_tokens(database):
            print(f"{token.created_at:%Y-%m-%d}  {token.role:10}  {plain(token.name)}")


@tokens.command()
def revoke(name: str, state_dir: StateDir = STATE_DIR) -> None:
    """Revoke a token, by its name."""
    from feddag.api.access import store

    with _database(state_dir) as database:
        live = store.live_tokens(database)
        # Release 0.2.0 allowed names that differ only in case, so the exact one comes first.
        named = [t for t in live if t.name == name] or [
            t for t in live if store.same_name(t.name, name)
        ]
        if not named:
            raise InputError(f"no token named {name!r} is in force")
        if len(named) > 1:
            raise InputError(f"give one of these names exactly: {listing(t.name for t in named)}")
        store.revoke(database, store.OPERATOR, named[0].id)


@contextmanager
def _database(state_dir: Path) -> Iterator["Database"]:
    from feddag.api.migration import open_database
    from feddag.api.problems import Problem
    from feddag.api.settings import EMBEDDED_FILE, Settings

    settings = Settings.read()
    if not settings.names_database:
        if not (file := state_dir / EMBEDDED_FILE).is_file():
            raise InputError(
                f"there is no database {file}. Give the --state-dir of `feddag up`, or set "
                "FEDDAG_DATABASE_URL as for the hub; `feddag migrate` makes a new database."
            )
        tell(f"Using {file}")
    with closing(open_database(settings.in_state_dir(state_dir))) as database:
        try:
            yield database
        except Problem as problem:
            raise InputError(problem.detail) from None
