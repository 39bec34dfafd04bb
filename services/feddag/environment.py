"""Settings from `FEDDAG_` variables, whose secrets may also come from files."""

import os
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from feddag.errors import InputError

PREFIX = "FEDDAG_"


class Environment(BaseSettings):
    """For each secret `FEDDAG_NAME`, `FEDDAG_NAME_FILE` may name a file that holds it."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    @classmethod
    def read(cls, **overrides: Any) -> Self:
        """Read the environment; `overrides` other than None win over it."""
        given = {name: value for name, value in overrides.items() if value is not None}
        try:
            return cls(**cls._secrets_in_files() | given)
        except ValidationError as error:
            # The exception's own text would quote the value, which may be a secret.
            first = error.errors()[0]
            raise InputError(f"{PREFIX}{str(first['loc'][0]).upper()}: {first['msg']}") from None

    @classmethod
    def _secrets_in_files(cls) -> dict[str, Any]:
        secrets = {}
        for name, field in cls.model_fields.items():
            variable = PREFIX + name.upper()
            path = os.environ.get(f"{variable}_FILE")
            if not path or SecretStr not in (field.annotation, *get_args(field.annotation)):
                continue
            if os.environ.get(variable):
                raise InputError(f"set one of {variable} and {variable}_FILE, not both")
            try:
                secrets[name] = Path(path).read_text(encoding="utf-8").strip()
            except (OSError, UnicodeDecodeError) as error:
                raise InputError(f"{variable}_FILE cannot be read: {error}") from None
        return secrets
