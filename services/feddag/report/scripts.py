"""The explorer's modules as one script, since a page that is opened from a file can import none."""

import base64
import functools
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

STATIC = Path(__file__).parent / "static"
_IMPORT = re.compile(r'^import \{.*\} from "\./(.+)";\n', re.MULTILINE)
_START = """
const source = document.getElementById("graph-data");
explore(document.getElementById("explorer"), JSON.parse(source.textContent));
document.documentElement.classList.add("explorable");
"""


@dataclass(frozen=True)
class Explorer:
    script: str
    style: str

    @property
    def digest(self) -> str:
        """By this a content security policy allows the script, and no other."""
        return "sha256-" + base64.b64encode(hashlib.sha256(self.script.encode()).digest()).decode()


@functools.cache
def inline_explorer() -> Explorer:
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        text = (STATIC / name).read_text("utf-8")
        for needed in _IMPORT.findall(text):
            if needed not in modules:
                add(needed)
        modules[name] = _IMPORT.sub("", text)

    add("explorer.js")
    return Explorer(
        "".join(modules.values()) + _START, (STATIC / "explorer.css").read_text("utf-8")
    )
