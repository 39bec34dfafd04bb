"""The whole stack on this machine: a SuperLink, a node per file, and the API in this process."""

import socket
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from feddag.api.access.store import identify, install_first_admin, new_secret
from feddag.api.app import Server, scheduling
from feddag.api.database import Database
from feddag.api.migration import open_database
from feddag.api.paging import Window
from feddag.api.plane import ControlPlane
from feddag.api.scheduler import Scheduler
from feddag.api.schemas import CONNECTION_FILE, Connection
from feddag.api.settings import Settings
from feddag.api.sites.store import list_sites, mirror, revoked_keys
from feddag.errors import InputError
from feddag.names import with_nearest
from feddag.server.control import KeyTaken
from feddag.server.stack import HOST, LocalStack
from feddag.site.storage import occupying, write_private
from feddag.tables.limits import MAX_SITES

# One person owns all the files, so nobody else is there to approve a change or to hide from.
POLICY = {"approve-changes": True, "allow-exact": True}


@dataclass(frozen=True)
class LocalHub:
    connection: Connection
    stack: LocalStack
    left_out: list[str]
    """The sites that have a file, but were revoked."""


@contextmanager
def hold(state_dir: Path) -> Iterator[None]:
    """Keep a state folder to this process, and its connection file to this process's life."""
    with ExitStack() as cleanup:
        cleanup.enter_context(occupying(state_dir / "up.lock", "`feddag up`"))
        (state_dir / CONNECTION_FILE).unlink(missing_ok=True)
        cleanup.callback((state_dir / CONNECTION_FILE).unlink, missing_ok=True)
        yield


@contextmanager
def local_hub(
    sites: Mapping[str, Path], state_dir: Path, port: int, readmit: Collection[str] = ()
) -> Iterator[LocalHub]:
    """Start everything in a folder that `hold` has taken. Port 0 takes a free one."""
    for name in set(readmit) - set(sites):
        raise InputError(f"--readmit: no file is given for a site {with_nearest(name, sites)}")
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(_listen(port))
        url, secret = f"http://{HOST}:{listener.getsockname()[1]}", new_secret()
        given = Settings.read(executor_secret=secret)
        settings = given.in_state_dir(state_dir)
        database = cleanup.enter_context(closing(open_database(settings, upgrade=True)))

        executor = {
            "FEDDAG_API_URL": url,
            "FEDDAG_EXECUTOR_SECRET": secret,
            "FEDDAG_EXECUTOR_SECRET_FILE": "",
        }
        stack = cleanup.enter_context(LocalStack(state_dir, executor_env=executor))
        settings = settings.model_copy(update={"ca_file": stack.ca_file, "hub": stack.address})
        plane = ControlPlane(settings, database, stack.control)
        if given.names_database:
            _refuse_another_hubs_database(plane)
        mirror(plane)
        left_out = _start_sites(stack, sites, revoked_keys(database), readmit)
        connection = Connection(url=url, token=_admin_token(database, state_dir))
        Scheduler(plane).interrupt_all("`feddag up` was stopped during the run")
        cleanup.enter_context(Server(plane).in_thread(listener))
        stack.wait_for_sites()
        mirror(plane)
        cleanup.enter_context(scheduling(plane))
        write_private(state_dir / CONNECTION_FILE, connection.model_dump_json(indent=1).encode())
        yield LocalHub(connection, stack, left_out)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"port {port}: {error.strerror}; choose another with --port") from None


def _refuse_another_hubs_database(plane: ControlPlane) -> None:
    """Starting on it would revoke that hub's sites, fail its runs and replace its admin token."""
    ours = {node.public_key for node in plane.control.nodes()}
    known = {site.public_key for site in list_sites(plane.database, Window(None, MAX_SITES)).items}
    if known and not known & ours:
        raise InputError(
            "the database of FEDDAG_DATABASE_URL has the sites of another hub or state folder; "
            "unset it, or give an empty database"
        )


def _start_sites(
    stack: LocalStack, sites: Mapping[str, Path], revoked: Collection[str], readmit: Collection[str]
) -> list[str]:
    """Start a node for each site but the revoked ones, and return their names."""

    def started(name: str) -> bool:
        with suppress(KeyTaken):  # revoked at the SuperLink, under another database
            if stack.site_key(name) not in revoked:
                stack.add_site(name, sites[name], POLICY)
        return name in stack.sites

    for node in stack.control.nodes():
        if node.name not in sites:  # it leaves, or every run would wait for it
            stack.remove_site(node.name)
    for name in sites:
        if not started(name) and name in readmit:
            stack.forget_key(name)
            started(name)
    return [name for name in sites if name not in stack.sites]


def _admin_token(database: Database, state_dir: Path) -> str:
    """The folder's token, which outlasts a restart so that open pages and scripts go on."""
    path = state_dir / "admin-token"
    with suppress(FileNotFoundError):
        if identify(database, token := path.read_text()):
            return token
    write_private(path, (token := new_secret()).encode())
    install_first_admin(database, token)
    return token
