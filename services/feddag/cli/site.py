"""`feddag site`: what a hospital runs."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feddag.cli.systems import require_posix
from feddag.errors import InputError
from feddag.terminal import plain

if TYPE_CHECKING:
    from feddag.site.settings import SiteSettings

app = typer.Typer(help="Run and look after a hospital's node.", no_args_is_help=True)

Data = Annotated[Path | None, typer.Option("--data", help="The table. [FEDERATED_DATA_PATH]")]
Hub = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The hub. [FEDDAG_HUB]")]
CaFile = Annotated[Path | None, typer.Option(help="The hub's ca.crt. [FEDDAG_CA_FILE]")]
KeyFile = Annotated[Path | None, typer.Option(help="The node's private key. [FEDDAG_KEY_FILE]")]
PolicyFile = Annotated[
    Path | None, typer.Option("--policy", help="The site's policy. [FEDDAG_POLICY_FILE]")
]
SiteDir = Annotated[
    Path | None, typer.Option(help="The audit log and other lasting state. [FEDDAG_SITE_DIR]")
]


def _settings(**options: object) -> "SiteSettings":
    from feddag.site.settings import SiteSettings

    return SiteSettings.read(**options)


def _node_command(work: Callable[["SiteSettings"], None]) -> None:
    """Register a command that takes all of a node's settings as options."""

    @app.command(work.__name__, help=work.__doc__)
    def command(
        data_path: Data = None,
        hub: Hub = None,
        ca_file: CaFile = None,
        key_file: KeyFile = None,
        policy_file: PolicyFile = None,
        site_dir: SiteDir = None,
    ) -> None:
        require_posix(f"site {work.__name__}")
        files = {"ca_file": ca_file, "key_file": key_file, "policy_file": policy_file}
        work(_settings(data_path=data_path, hub=hub, site_dir=site_dir, **files))


@app.command()
def key(site_dir: SiteDir = None, key_file: KeyFile = None) -> None:
    """Make the node's key unless it exists, and print the public half for the hub to register."""
    from feddag.site.keys import create_key

    print(create_key(_settings(site_dir=site_dir, key_file=key_file).key_path))


@app.command()
def policy() -> None:
    """Print a policy file with every rule explained."""
    from feddag.site.policy import TEMPLATE

    print(TEMPLATE, end="")


@_node_command
def check(settings: "SiteSettings") -> None:
    """Test the file, policy, torch, certificate, clock and connection. No data is sent."""
    from feddag.node.check import check_site

    failed = []
    for finding in check_site(settings):
        text = "\n      ".join(map(plain, finding.text.split("\n")))
        print(f"{'ok  ' if finding.passed else 'FAIL'}  {finding.subject}: {text}", flush=True)
        if not finding.passed:
            failed.append(finding.subject)
    if failed:
        raise InputError(f"the node is not ready: {', '.join(failed)}")


@_node_command
def run(settings: "SiteSettings") -> None:
    """Answer the hub's queries under the site's policy, until interrupted."""
    import logging

    from feddag.node.loop import run_node

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("feddag").setLevel(logging.INFO)
    run_node(settings)


@app.command()
def approve(
    ids: Annotated[
        list[str] | None, typer.Argument(help="The ids of the changes to approve. By default, all.")
    ] = None,
    show: Annotated[bool, typer.Option("--list", help="Only show what waits.")] = False,
    site_dir: SiteDir = None,
) -> None:
    """Show the changes that wait for this site's approval, and approve them."""
    from feddag.site.audit import AuditLog
    from feddag.site.memory import Memory

    folder = _settings(site_dir=site_dir).site_dir
    if not (folder / "secret").exists():
        raise InputError(f"{folder} is not a site's folder; set FEDDAG_SITE_DIR or --site-dir")
    memory = Memory(folder, AuditLog(folder))
    waiting = memory.waiting()
    for change in waiting:
        print(plain(f"{change.id}  {change.rule}, run {change.run}: {change.text}"))
    if not waiting and not ids:
        print("Nothing is waiting for approval.")
    elif not show:
        if not ids and sys.stdin.isatty():
            typer.confirm("Approve?", abort=True)
        memory.approve(ids or [change.id for change in waiting])
        print("Approved. The runs can now be resumed or submitted again.")


@app.command()
def health(
    live: Annotated[
        bool, typer.Option("--live", help="Succeed even if the hub cannot be reached.")
    ] = False,
    site_dir: SiteDir = None,
) -> None:
    """Exit with 0 if the node runs and has joined the hub. Cheap enough for a probe."""
    from feddag.site.health import check_health

    check_health(_settings(site_dir=site_dir).site_dir, need_hub=not live)
