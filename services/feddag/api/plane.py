"""What the routes and the scheduler of one replica share."""

from dataclasses import dataclass, field
from threading import Event
from typing import Annotated

from fastapi import Depends, Path, Request

from feddag.api.database import Database
from feddag.api.settings import Settings
from feddag.api.tables import ID_PATTERN
from feddag.server.control import Control


@dataclass(frozen=True)
class ControlPlane:
    settings: Settings
    database: Database
    control: Control
    wake: Event = field(default_factory=Event)
    """Set when the scheduler has new work."""
    stopping: Event = field(default_factory=Event)
    """Set when the replica shuts down, so that event streams end."""


async def _plane(request: Request) -> ControlPlane:
    plane: ControlPlane = request.app.state.plane
    return plane


Plane = Annotated[ControlPlane, Depends(_plane)]
Id = Annotated[str, Path(pattern=ID_PATTERN, examples=["9f2c41d07be3a655"])]
