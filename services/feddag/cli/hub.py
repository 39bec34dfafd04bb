"""`feddag hub`: secrets, certificates and the admission of sites."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from feddag.cli.options import StateDir
from feddag.cli.systems import require_posix
from feddag.errors import InputError
from feddag.terminal import plain, tell

app = typer.Typer(
    help="Look after a hub. Commands on sites need FEDDAG_URL and an admin's FEDDAG_TOKEN.",
    no_args_is_help=True,
)
Folder = Annotated[Path, typer.Argument(help="The folder of the hub's secrets.")]
Name = Annotated[str, typer.Argument(help="The site's name.")]
Address = Annotated[
    str | None,
    typer.Option(
        "--hub", metavar="HOST:PORT", help="The hub's address as sites reach it. [FEDDAG_HUB]"
    ),
]
CaFile = Annotated[Path | None, typer.Option(help="The hub's ca.crt. [FEDDAG_CA_FILE]")]
OwnFiles = Annotated[list[str] | None, typer.Argument(help="The user's own tables, if any.")]


@app.command()
def init(
    folder: Folder,
    host: Annotated[
        list[str] | None, typer.Option(help="A name or address by which sites reach the gateway.")
    ] = None,
    superlink_host: Annotated[
        list[str] | None, typer.Option(help="A name by which the API reaches the SuperLink.")
    ] = None,
) -> None:
    """Make the hub's certificates, their authority, tokens and passwords, unless they exist."""
    from feddag.hub.folder import describe, initialise

    initialise(folder, host or ["localhost"], superlink_host or ())
    print(describe(folder))


@app.command()
def renew(folder: Folder) -> None:
    """Issue new certificates under the same authority. Sites need to change nothing."""
    from feddag.hub.folder import describe, renew_certificates

    renew_certificates(folder)
    print(describe(folder), "Restart the SuperLink and the gateway to use it.")


@app.command(context_settings={"ignore_unknown_options": True})
def superlink(arguments: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Run Flower's SuperLink, with quick routes for FedDAG's nodes.

    It takes the arguments of `flower-superlink`.
    """
    require_posix("hub superlink")
    from feddag.flower.superlink import serve

    serve(arguments or ())


@app.command()
def executor(
    runtime_api_address: Annotated[str, typer.Option(metavar="HOST:PORT", help="The SuperLink.")],
    root_certificates: Annotated[Path, typer.Option(help="The hub's ca.crt.")],
    superexec_auth_secret_file: Annotated[
        Path | None, typer.Option(help="The same as the SuperLink's.")
    ] = None,
    health_server_address: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help="A health check's address. It answers once runs can start."
        ),
    ] = None,
) -> None:
    """Start each run's ServerApp. It replaces `flower-superexec`, and starts runs sooner."""
    require_posix("hub executor")
    from feddag.flower.superexec import SuperExec

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        superexec = SuperExec(runtime_api_address, root_certificates, superexec_auth_secret_file)
        superexec.serve("feddag.server.warm", health_server_address)


@app.command("add-site")
def add_site(
    name: Name,
    public_key: Annotated[str, typer.Argument(help="The line that `feddag site key` printed.")],
    address: Address = None,
    ca_file: CaFile = None,
) -> None:
    """Register a site's public key, and write its kit to standard output as a tar archive."""
    from feddag.client import Client

    packed = _kit(address, ca_file)  # first, so that a failure leaves the site unregistered
    with Client.connect() as client:
        client.register_site(name, public_key)
    sys.stdout.buffer.write(packed)
    advice = "Runs on all sites now wait for it, and its partners will be asked to approve it."
    tell(f"Registered {name!r}. {advice}")


@app.command()
def kit(address: Address = None, ca_file: CaFile = None) -> None:
    """Write the kit without registering a site. It is the same for all, and holds no secret."""
    sys.stdout.buffer.write(_kit(address, ca_file))


@app.command()
def sites(state_dir: StateDir = None) -> None:
    """List the registered sites."""
    from feddag.client import Client

    with Client.connect(state_dir) as client:
        for site in client.sites():
            print(f"{'online' if site.online else 'offline':7}  {plain(site.name)}")


@app.command("revoke-site")
def revoke_site(name: Name, state_dir: StateDir = None) -> None:
    """Revoke a site. Its key can never be registered again."""
    from feddag.client import Client

    with Client.connect(state_dir) as client:
        client.revoke_site(name)
    print(plain(f"Revoked {name!r}. Its partners will be asked to approve runs without it."))


@app.command("demo-tables", hidden=True)
def demo_tables(folder: Path, own_files: OwnFiles = None) -> None:
    """Simulate the tables of docker-compose.yml's sites."""
    from feddag.hub.demo import uses_own_files, write_tables

    if not uses_own_files(own_files or ()):
        write_tables(folder)


@app.command(hidden=True)
def demo(
    folder: Path,
    own_files: OwnFiles = None,
    api_port: Annotated[int, typer.Option(envvar="API_PORT", help="On the host.")] = 8000,
    grafana_port: Annotated[int, typer.Option(envvar="GRAFANA_PORT", help="On the host.")] = 3000,
) -> None:
    """Admit docker-compose.yml's sites, and start a run if their tables are simulated."""
    from feddag.cli.runs import follow
    from feddag.client import Client
    from feddag.hub import demo

    with Client.connect() as client:
        demo.await_api(client)
        sites = demo.admit_sites(client, folder)
        simulated = not demo.uses_own_files(own_files or ())
        if simulated and (run := demo.submit_first_run(client, sites)):
            follow(client, run.id)
            time.sleep(demo.LAST_WORDS_SECONDS)
    print(demo.welcome(f"http://localhost:{api_port}", f"http://localhost:{grafana_port}"))


def _kit(address: str | None, ca_file: Path | None) -> bytes:
    from feddag.server.kit import archive, make_kit

    if sys.stdout.isatty():
        raise InputError("the kit is a tar archive; send it to a file, as in `... > kit.tar`")
    return archive(make_kit(address, ca_file))
