"""Starting and following runs, and admitting sites, at a SuperLink. Ids are text throughout."""

from pathlib import Path
from typing import Self

from feddag.flower.control_api import (
    ControlApi,
    FlowerRun,
    HubRefusal,
    HubUnavailable,
    KeyTaken,
    RegisteredNode,
    bundle,
)
from feddag.flower.run_config import RunConfig
from feddag.names import name_key
from feddag.site.keys import parse_public_line, public_line
from feddag.spec.run import RunSpec

__all__ = ["Control", "FlowerRun", "HubRefusal", "HubUnavailable", "KeyTaken", "RegisteredNode"]


class Control:
    """Every call may raise `HubUnavailable` or `HubRefusal`. Safe to share between threads."""

    def __init__(self, address: str, ca_file: Path | None, timeout: float = 10.0) -> None:
        self.api = ControlApi(address, ca_file, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.api.close()

    def start_run(
        self, spec: RunSpec, control_run: str = "", attempt: int = 0, resume: str = ""
    ) -> str:
        """Start `spec` on the sites that are registered now, and return Flower's id for it.

        To resume, repeat `control_run` with the next `attempt`. A run outside the control plane
        is resumed by giving the id of its first attempt as `resume`.
        """
        registered = {int(node.id): node.name for node in self.nodes()}
        config = RunConfig(spec.given(), resume, control_run, attempt, registered)
        return self.api.start(bundle(), config)

    def stop_run(self, run_id: str) -> None:
        """Stop a run, unless it has ended."""
        self.api.stop(int(run_id))

    def run(self, run_id: str) -> FlowerRun | None:
        return next(iter(self.api.runs(int(run_id), None)), None)

    def runs(self, limit: int | None = None) -> list[FlowerRun]:
        """Return runs, newest first."""
        return self.api.runs(None, limit)

    def nodes(self) -> list[RegisteredNode]:
        return sorted(self.api.nodes(), key=lambda node: node.name)

    def register(self, name: str, public_key: str) -> str:
        """Admit a node and return its id. Repeating a registration changes nothing."""
        key = parse_public_line(public_key)
        for node in self.nodes():
            if (node.name, node.public_key) == (name, public_line(key)):
                return node.id
            if name_key(node.name) == name_key(name):
                raise HubRefusal(f"a site named {node.name!r} is registered with another key")
        return self.api.register(name, key)

    def unregister(self, node_id: str) -> None:
        """Revoke a node's key for good, if it is registered."""
        self.api.unregister(int(node_id))
