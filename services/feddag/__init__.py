"""Learn one causal graph from hospitals that cannot pool their data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from feddag.errors import InputError, RunError

if TYPE_CHECKING:
    from feddag.discovery import check, describe, discover, effect
    from feddag.result import Result
    from feddag.spec.run import RunSpec
    from feddag.version import __version__ as __version__

__all__ = ["InputError", "Result", "RunError", "RunSpec", "check", "describe", "discover", "effect"]

# Loaded on first use, so that the command line starts without NumPy.
_MODULES = {
    "check": "discovery",
    "describe": "discovery",
    "effect": "discovery",
    "discover": "discovery",
    "Result": "result",
    "RunSpec": "spec.run",
    "__version__": "version",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'feddag' has no attribute {name!r}")
    return getattr(import_module(f"feddag.{_MODULES[name]}"), name)
