"""The control plane's settings. Each is the variable `FEDDAG_` + its name in capitals."""

import re
from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, field_validator

from feddag.environment import Environment

MIB = 2**20
EMBEDDED_FILE = "control-plane.db"


class Settings(Environment):
    database_url: SecretStr = SecretStr(f"sqlite:///.feddag/{EMBEDDED_FILE}")
    database_password: SecretStr | None = None
    """Replaces the password in `database_url`."""
    reader_password: SecretStr | None = None
    """With it, `feddag migrate` creates the read-only Postgres role for dashboards."""

    superlink: str = "127.0.0.1:9092"
    ca_file: Path | None = None
    """The authority that signed the SuperLink's certificate."""
    hub: str | None = None
    """The gateway as sites reach it, for their kit."""
    executor_secret: SecretStr | None = None
    """Shared with the ServerApp executor, which trades it for one run's credential."""
    admin_token: SecretStr | None = None
    """A first admin token, for installations that generate their secrets."""
    metrics_token: SecretStr | None = None

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)

    max_running: int = Field(2, ge=1)
    max_queued: int = Field(100, ge=1)
    max_restarts: int = Field(3, ge=0)
    """How often a run goes on by itself after it has lost its ServerApp."""
    max_body_bytes: int = Field(MIB, ge=1024)
    max_rounds: int = Field(100_000, ge=1)
    max_resamples: int = Field(1000, ge=0)
    max_upload_bytes: int = Field(256 * MIB, ge=1)
    """One sum or one result file."""
    max_journal_bytes: int = Field(8192 * MIB, ge=1)
    silence_seconds: float = Field(120, gt=0)
    """How long a ServerApp may take to start, or go without a heartbeat."""

    @property
    def names_database(self) -> bool:
        return "database_url" in self.model_fields_set

    def in_state_dir(self, folder: Path) -> Self:
        """Keep the database in `folder`, unless one is named."""
        embedded = SecretStr(f"sqlite:///{folder.absolute() / EMBEDDED_FILE}")
        return self if self.names_database else self.model_copy(update={"database_url": embedded})

    @field_validator("executor_secret", "admin_token", "metrics_token")
    @classmethod
    def _fit_for_a_header(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is not None and not re.fullmatch("[!-~]{24,}", secret.get_secret_value()):
            raise ValueError("needs at least 24 ASCII characters, and no spaces")
        return secret
