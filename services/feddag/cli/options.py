"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path | None, typer.Option("--config", help="A TOML file of run-spec keys.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A run-spec key; VALUE is TOML, or text."),
]
StateDir = Annotated[Path | None, typer.Option(help="Talk to the `feddag up` of this folder.")]
Workers = Annotated[
    int | None, typer.Option(min=1, max=256, help="Processes. One per core by default.")
]
