"""The commands of the operator's guide, so that tests run what it says."""

import re

from tests.deploy.programs import ROOT


def commands(holding):
    """The one shell block that holds this text."""
    text = (ROOT / "docs/operations.md").read_text()
    (block,) = (b for b in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) if holding in b)
    return block.replace("\\\n", "")
