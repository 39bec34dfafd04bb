"""Many real nodes as threads of one process, so that a hundred fit on a small machine."""

import json
import sys
import threading
from pathlib import Path

from feddag.node.loop import Node, open_fleet
from feddag.server.stack import LocalStack, Program
from feddag.site.holdings import SiteFiles
from feddag.site.keys import create_key
from feddag.site.responder import Responder
from feddag.site.settings import SiteSettings
from tests.stacks import ALLOW_EXACT


def share_process(stack: LocalStack, name: str, files: list[Path]) -> None:
    """Register a site for each file, and start their nodes as the stack's process `name`."""
    sites = [stack.site_environment(path.stem, path, ALLOW_EXACT) for path in files]
    for path, site in zip(files, sites, strict=True):
        stack.control.register(path.stem, create_key(Path(site["FEDDAG_KEY_FILE"])))
    stack.programs[name] = Program(f"{__name__}:serve", [json.dumps(sites)], {})
    stack.launch(name)


def serve() -> None:
    for site in json.loads(sys.argv[1]):
        variables = {name.removeprefix("FEDDAG_").lower(): value for name, value in site.items()}
        path = Path(variables.pop("federated_data_path"))
        settings = SiteSettings(**variables)
        files = SiteFiles(path, settings.policy_file)
        files.current()
        responder = Responder(settings.site_dir, files.current)
        node = Node(open_fleet(settings), responder, settings.site_dir)
        threading.Thread(target=node.serve).start()
