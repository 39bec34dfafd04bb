"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of settings. `feddag keys` lists them.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="One setting, such as by=sex. It overrides --config. VALUE is TOML, or plain text.",
    ),
]
StateDir = Annotated[
    Path | None, typer.Option(help="Use the hub that `feddag up` runs with this state folder.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, max=256, help="How many processes. One per core by default.")
]
