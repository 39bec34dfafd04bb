"""`python -m benchmarks NAME [ARGS]` runs the module or package of that name in this folder."""

import sys
from importlib import import_module
from pathlib import Path

folder = Path(__file__).parent
files = {path.stem: path for path in folder.glob("[!_]*.py")}
files |= {path.parent.name: path for path in folder.glob("*/__init__.py")}
names = sorted(name for name, path in files.items() if "def main(" in path.read_text())
if len(sys.argv) < 2 or sys.argv[1] not in names:
    sys.exit(f"usage: python -m benchmarks {{{','.join(names)}}} [--help]")
import_module(f"benchmarks.{sys.argv[1]}").main(sys.argv[2:])
