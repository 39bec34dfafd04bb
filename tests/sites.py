"""Real sites and the real link, joined by function calls in place of Flower."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from feddag.cohort.preparation import prepare
from feddag.federation.coordinator import Coordinator
from feddag.federation.rounds import RunLog
from feddag.pipeline import run
from feddag.server.courier import Silence, payload_for
from feddag.server.link import FlowerLink
from feddag.server.store import FolderStore
from feddag.site.audit import Entry
from feddag.site.holdings import SiteFiles
from feddag.site.responder import Responder
from feddag.spec.run import parse_spec


def patients(rows, seed):
    """Age and dose cause pressure, which causes strain."""
    rng = np.random.default_rng(seed)
    age, dose = rng.normal(60, 10, rows), rng.normal(5, 1, rows)
    pressure = 100 + age - 8 * dose + rng.normal(0, 6, rows)
    strain = pressure / 20 + rng.normal(0, 0.5, rows)
    columns = {"age": age, "dose": dose, "pressure": pressure, "strain": strain}
    return pd.DataFrame(columns).round(3).assign(ward=rng.choice(["east", "west"], rows))


def audit_entries(folder):
    lines = (Path(folder) / "audit.jsonl").read_text().splitlines()
    return [Entry.model_validate_json(line) for line in lines]


class Site:
    def __init__(self, folder, frame):
        folder.mkdir()
        self.folder, self.file, self.policy_file = folder, folder / "t.csv", folder / "policy.toml"
        self.online = True
        self.heard, self.sent = [], []
        self.tamper = lambda reply: reply
        self.write(frame)
        self.set_policy()
        self.restart()

    def write(self, frame):
        self.frame = frame
        frame.to_csv(self.file, index=False)

    def set_policy(self, **keys):
        self.policy_file.write_text(tomli_w.dumps(keys))

    def restart(self):
        self.responder = Responder(self.folder, SiteFiles(self.file, self.policy_file).current)

    def respond(self, payload):
        self.heard.append(payload)
        self.sent.append(self.tamper(self.responder.respond(payload)))
        return self.sent[-1]

    def releases(self):
        return [entry for entry in audit_entries(self.folder) if entry.event == "release"]


class Hub:
    def __init__(self, folder, frames):
        self.folder = folder
        self.sites = {name: Site(folder / name, frame) for name, frame in frames.items()}
        self._keys = itertools.count(1)

    def exchange(self, payload, sites, patience, deadline):
        for node in sites:
            site = list(self.sites.values())[node]
            yield (
                node,
                site.respond(payload_for(payload, node)) if site.online else Silence("was offline"),
            )

    def _link(self, resume, keys):
        self.spec, self.log = parse_spec(keys), RunLog()
        self.store = FolderStore(self.folder / "out", resume or str(next(self._keys)), bool(resume))
        return FlowerLink(self, self.spec, dict(enumerate(self.sites)), self.store, self.log)

    def begin(self, resume=None, **keys):
        """Return the federation of a new run, or of a resumed one."""
        link = self._link(resume, keys)
        return Coordinator(link, self.log, self.store)

    def discover(self, resume=None, **keys):
        link = self._link(resume, keys)
        return run(self.spec, link, self.log, self.store)

    def study(self, **keys):
        federation = self.begin(**keys)
        return prepare(self.spec, federation, self.log)


def three_sites(folder):
    return Hub(folder, {name: patients(120, seed) for seed, name in enumerate("abc")})
