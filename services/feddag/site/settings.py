"""Where a node finds its table, its policy, its state and the hub."""

import re
from pathlib import Path
from typing import Self

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from feddag.errors import InputError

_ADDRESS = re.compile(r"(?:https://)?((?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?)/?")


class SiteSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FEDDAG_", env_ignore_empty=True, frozen=True)

    data_path: Path | None = Field(default=None, validation_alias="FEDERATED_DATA_PATH")
    hub: str | None = None
    ca_file: Path | None = None
    """Without it, the hub needs a certificate from a public authority."""
    site_dir: Path = Field(default_factory=lambda: Path.home() / ".feddag" / "site")
    key_file: Path | None = None
    policy_file: Path | None = None
    site_name: str = ""
    """Used only where the hub has registered the node without a name."""

    @classmethod
    def read(cls, **options: object) -> Self:
        """Read the environment; `options` other than None win over it."""
        return cls().model_copy(update={k: v for k, v in options.items() if v is not None})

    @property
    def key_path(self) -> Path:
        return self.key_file or self.site_dir / "node.key"

    def table_path(self) -> Path:
        if self.data_path is None:
            raise InputError("no table: set FEDERATED_DATA_PATH, or give --data")
        return self.data_path.expanduser()

    def hub_address(self) -> str:
        if self.hub is None:
            raise InputError("no hub: set FEDDAG_HUB to HOST:PORT, or give --hub")
        if not (match := _ADDRESS.fullmatch(self.hub)) or int(match[2] or 0) > 65535:
            raise InputError(f"the hub's address {self.hub!r} is not of the form HOST:PORT")
        return match[1]
