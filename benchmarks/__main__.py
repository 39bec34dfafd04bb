"""`python -m benchmarks NAME [ARGS]` runs the module of that name in this folder."""

import sys
from importlib import import_module
from pathlib import Path

names = sorted(
    path.stem for path in Path(__file__).parent.glob("[!_]*.py") if "def main(" in path.read_text()
)
if len(sys.argv) < 2 or sys.argv[1] not in names:
    sys.exit(f"usage: python -m benchmarks {{{','.join(names)}}} [--help]")
import_module(f"benchmarks.{sys.argv[1]}").main(sys.argv[2:])
