"""Write the stores of a release, and what that release reads from them. See README.md."""

import gzip
import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import feddag
from feddag.federation.rounds import RunLog
from feddag.graph.export import FORMATS, export_graph
from feddag.pipeline import run
from feddag.site.keys import create_key
from feddag.site.ledger import Ledger
from feddag.site.local import LocalLink
from feddag.spec.run import parse_spec
from feddag.tables.split import read_sites
from tests import sites
from tests.api.hub import Hub, public_key, training_round
from tests.postgres import Postgres

FRAMES = [sites.patients(150, seed) for seed in range(3)]
TRUTH = [["age", "pressure"], ["dose", "pressure"], ["pressure", "strain"]]
BOUNDS = {"age": [0, 120], "dose": [0, 500], "pressure": [40, 300], "strain": [-5, 20]}
COLUMNS = {name: {"bounds": pair} for name, pair in BOUNDS.items()}
COLUMNS["ward"] = {"levels": ["east", "west"]}
TRAINING = {"strategy": "AS_FedDAG_linear", "num-rounds": 8, "it-fl": 5}
RESULTS = {
    "search": {"true-edges": TRUTH, "tiers": [["age"], ["pressure", "strain"]], "name": "Größe"},
    "stability": {"stability": 10},
    "training": {"strategy": "GS_FedDAG", "num-rounds": 8, "it-fl": 5, "exclude": ["ward"]},
}


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1) + "\n")


def command(line, *more):
    arguments = [sys.executable, "-m", "feddag", *line.split(), *more]
    return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout


def record_results(folder):
    exports = {}
    for name, keys in RESULTS.items():
        result = feddag.discover(FRAMES, **keys)
        result.save(folder / name)
        exports[name] = {format: export_graph(result, format) for format in FORMATS}
    write_json(folder / "exports.json", exports)


def record_hub(url, answers_file):
    """Runs in every final state, tokens and sites both valid and revoked, and all the answers."""
    with Hub(url) as hub:
        hub.populated()
        token = hub.post("/v1/tokens", json={"name": "departed", "role": "viewer"}).json()
        hub.call("DELETE", f"/v1/tokens/{token['id']}").raise_for_status()
        site = hub.post("/v1/sites", json={"name": "closed", "public_key": public_key()}).json()
        hub.call("DELETE", f"/v1/sites/{site['id']}").raise_for_status()
        for keys in ({"true-edges": TRUTH}, TRAINING):
            store = hub.begin(**keys)
            spec, log = parse_spec(keys), RunLog(store.round, store.notice)
            store.succeed(run(spec, LocalLink(read_sites(FRAMES[:2]), spec), log, store).files())
        store = hub.begin(name="interrupted", strategy="GS_FedDAG")
        store.write(1, "a digest", b"a sum")
        store.round(training_round(1))
        store.notice("Site 'south' is offline.")
        store.fail("site 'south' was offline", {})
        once = {"role": "researcher", "headers": {"Idempotency-Key": "once"}, "json": {"seed": 7}}
        hub.post(f"/v1/runs/{hub.post('/v1/runs', **once).json()['id']}/cancel").raise_for_status()

        paths = ["/v1/runs", "/v1/sites", "/v1/tokens", "/v1/audit"]
        streams, files = [], []
        for brief in hub.get("/v1/runs").json()["items"]:
            path = f"/v1/runs/{brief['id']}"
            paths += [path, f"{path}/rounds"]
            streams.append(f"{path}/events")
            files += [f"{path}/{name}" for name in hub.run(brief["id"])["files"]]
        answers = {
            "tokens": hub.tokens | {"revoked": token["token"]},
            "revoked_key": site["public_key"],
            "json": {path: hub.get(path).raise_for_status().json() for path in paths},
            "events": {path: hub.get(path).text for path in streams},
            "sha256": {path: hashlib.sha256(hub.get(path).content).hexdigest() for path in files},
        }
    for item in answers["json"]["/v1/sites"]["items"]:
        del item["online"]  # it lapses by itself
    write_json(answers_file, answers)


def record_hubs(folder):
    folder.mkdir()
    record_hub("sqlite:///hub.db", folder / "sqlite.json")
    (folder / "sqlite.db.gz").write_bytes(packed_database(Path("hub.db")))
    with Postgres() as server:
        url = server.create_database()
        record_hub(url, folder / "postgres.json")
        dump = [server.programs / "pg_dump", "--format=custom", "--no-owner", url]
        (folder / "postgres.pgdump").write_bytes(subprocess.check_output(dump))


def packed_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return gzip.compress(path.read_bytes(), mtime=0)


def record_sites(folder):
    """Three sites that have run plainly and privately, approved one change and refused another."""
    Path("sites").mkdir()
    hub = sites.three_sites(Path("sites"))
    hub._keys = iter(range(101, 110))  # apart from the runs that the tests add
    a, b, _ = hub.sites.values()
    hub.discover()
    hub.discover(epsilon=1, columns=COLUMNS)
    b.write(b.frame[1:])
    refuse(hub, "rows-changed")
    command("site approve --site-dir", b.folder)
    hub.discover()
    refuse(hub, "partners-changed", sites=["a", "b"])
    a.set_policy(**{"strategies": ["search"], "exclude": [], "min-partners": 2})

    answers = {}
    for name, site in hub.sites.items():
        answers[name] = {
            "key": create_key(site.folder / "node.key"),
            "epsilon": Ledger(site.folder).spent(1e-6),
            "waiting": command("site approve --list --site-dir", site.folder),
        }
        shutil.copytree(site.folder, folder / name, ignore=shutil.ignore_patterns("*lock"))
    write_json(folder / "answers.json", answers)


def refuse(hub, rule, **keys):
    try:
        hub.discover(**keys)
    except feddag.RunError as error:
        if rule in str(error):
            return
    raise AssertionError(f"no site refused under {rule}")


def record_study(folder):
    folder.mkdir()
    keys = TRAINING | {"num-nodes": 5, "num-samples": 100}
    command(
        "tune --workers 1 --trials 3 --study-name s", *(f"--set={k}={v}" for k, v in keys.items())
    )
    (folder / "s.db.gz").write_bytes(packed_database(Path("studies/s.db")))
    shutil.copy("studies/s_trials.csv", folder)
    (folder / "best.toml").write_text(command("study export s --with-data"))


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        record_results(target / "results")
        record_hubs(target / "hubs")
        record_sites(target / "sites")
        record_study(target / "study")
