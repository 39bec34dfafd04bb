"""`feddag simulate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from feddag.cli.options import Config, Settings


class SiteFormat(StrEnum):
    CSV = "csv"
    NPY = "npy"


def simulate(
    output_dir: Annotated[Path, typer.Option(help="The folder for the sites and the true graph.")],
    config: Config = None,
    settings: Settings = None,
    site_format: Annotated[
        SiteFormat, typer.Option("--format", help="The sites' file format.")
    ] = SiteFormat.CSV,
) -> None:
    """Write sites and their true graph. They are simulated, or drawn from a benchmark network."""
    from feddag.lab.datasets import generate
    from feddag.lab.site_files import TRUE_EDGES, write_sites
    from feddag.spec.load import collect_keys
    from feddag.spec.run import parse_spec

    # The whole run spec is accepted, so that one TOML file serves `simulate` and `discover`.
    spec = parse_spec(collect_keys(config, settings or ()))
    data = generate(spec)
    paths = write_sites(data, spec, output_dir, npy=site_format is SiteFormat.NPY)
    print(f"{len(paths)} sites of {len(data.variables)} variables in {output_dir}")
    print(f"{data.truth.sum()} true edges in {output_dir / TRUE_EDGES}")
