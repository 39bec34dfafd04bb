"""A run as Flower's run config. Every node can read it, so it holds no credential."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from feddag.errors import InputError
from feddag.spec.load import parse_value, with_environment
from feddag.spec.run import RunSpec, parse_spec

# Flower has no null and wants each key declared, so a key that is not set is declared as this.
UNSET = ""
Scalar = bool | int | float | str
OWN_KEYS = ("spec", "resume", "control-run", "attempt", "registered")


@dataclass(frozen=True)
class RunConfig:
    keys: dict[str, Any]
    """Run-spec keys, not yet validated."""
    resume: str = ""
    """The Flower id of the first attempt of a run that keeps its journal in a folder."""
    control_run: str = ""
    attempt: int = 0
    registered: dict[int, str] = field(default_factory=dict)
    """Names by node id. A Grid lists only the nodes that are online."""

    @classmethod
    def read(cls, config: Mapping[str, Any]) -> "RunConfig":
        given = {name: value for name, value in config.items() if value != UNSET}
        own = {name: given.pop(name) for name in OWN_KEYS if name in given}
        try:
            keys = dict(json.loads(own.get("spec", "{}")))
            registered = {int(k): v for k, v in json.loads(own.get("registered", "{}")).items()}
        except (ValueError, TypeError) as error:
            raise InputError(f"run-config key 'spec' is not a JSON object: {error}") from None
        return cls(
            keys | {name: _structured(value) for name, value in given.items()},
            str(own.get("resume", "")),
            str(own.get("control-run", "")),
            int(own.get("attempt", 0)),
            registered,
        )

    def scalars(self) -> dict[str, Scalar]:
        values = (
            json.dumps(self.keys),
            self.resume,
            self.control_run,
            self.attempt,
            json.dumps(self.registered),
        )
        return dict(zip(OWN_KEYS, values, strict=True))

    def spec(self) -> RunSpec:
        """Validate the keys, with this process's environment standing in for paths not given."""
        return parse_spec(with_environment(self.keys))


def _structured(value: Any) -> Any:
    """Flower's values are scalars, so a list or a table comes as a string of TOML."""
    return parse_value(value) if isinstance(value, str) and value[0] in "[{" else value
