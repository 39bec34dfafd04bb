"""What the shipped files promise, where that can be seen without starting the stack."""

import re
import shlex
import subprocess
import sys
import tarfile
from collections import Counter
from importlib.metadata import packages_distributions

import pytest
import yaml
from packaging.utils import canonicalize_name

import feddag
from deploy.images import lock
from feddag.hub.demo import DATA, SITES
from feddag.hub.folder import SHARES
from feddag.lab.datasets import generate
from feddag.site.runs import RunFolder
from tests.deploy.compose import DEMO, HUB, Project, configuration
from tests.deploy.guide import commands
from tests.deploy.programs import ROOT, run

NODE_WITHOUT = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))
import feddag.cli.main
for part in ("node", "site", "tables", "federation", "cohort", "models", "analyses"):
    package = importlib.import_module(f"feddag.{part}")
    for module in pkgutil.walk_packages(package.__path__, f"feddag.{part}."):
        importlib.import_module(module.name)
assert feddag.tables.read.read_table(sys.argv[1]).rows
"""


def pinned(image):
    lines = (lock.HERE / f"{image}.txt").read_text().splitlines()[1:]
    return dict(line.split("==") for line in lines)


@pytest.mark.parametrize("image", lock.LEFT_OUT)
def test_the_pins_cover_the_declared_dependencies(image):
    pins = pinned(image)
    for requirement in lock.declared():
        if (name := canonicalize_name(requirement.name)) not in lock.LEFT_OUT[image]:
            assert name in pins and pins[name] in requirement.specifier, "run `make lock`"


@pytest.mark.slow
def test_a_node_needs_nothing_that_its_image_lacks(tmp_path):
    kept = lock.pins(lock.declared(), lock.NOT_IN_CLIENT).keys() | {"feddag"}
    absent = [
        module
        for module, names in packages_distributions().items()
        if not kept & set(map(canonicalize_name, names)) and module not in sys.stdlib_module_names
    ]
    removed = re.search(r"for part in (.*);", (ROOT / "Dockerfile.client").read_text())[1]
    absent += [f"feddag.{part}" for part in removed.split()]
    assert {"sqlalchemy", "psycopg", "pandas", "feddag.api"} <= set(absent)
    generate(DATA).frames()[0].to_excel(tmp_path / "site.xlsx", index=False)
    command = [sys.executable, "-c", NODE_WITHOUT, tmp_path / "site.xlsx", *absent]
    subprocess.run(command, check=True)


def test_images_and_charts_have_the_packages_version():
    for chart in ("hub", "site"):
        about = yaml.safe_load((ROOT / "helm" / chart / "Chart.yaml").read_text())
        assert about["appVersion"] == feddag.__version__
    for name in ("docker-compose.yml", "deploy/compose.site.yml", "docs/operations.md"):
        tags = re.findall(r"feddag-(?:server|client):([\d.]+)", (ROOT / name).read_text())
        assert set(tags) == {feddag.__version__}


@pytest.mark.slow
def test_the_alerts():
    run("promtool", "test", "rules", ROOT / "tests/deploy/alerts.test.yml")


@pytest.mark.slow
@pytest.mark.parametrize("files", [DEMO, HUB])
def test_only_the_gateway_can_be_published_beyond_loopback(files):
    def published(**variables):
        services = configuration(files, **variables)["services"].items()
        return {name: port["host_ip"] for name, s in services for port in s.get("ports", ())}

    assert published() == dict.fromkeys(("api", "gateway", "grafana", "prometheus"), "127.0.0.1")
    assert published(HUB_BIND="0.0.0.0") == published() | {"gateway": "0.0.0.0"}


@pytest.mark.slow
def test_each_service_mounts_only_what_is_its_own():
    config = configuration()
    mounts = {
        name: {m["source"]: m for m in service.get("volumes", ()) if m["type"] == "volume"}
        for name, service in config["services"].items()
    }
    targets = {entry["target"] for entry in mounts["init"].values()}
    assert targets == {f"/hub/{name}" for name in ("authority", *SHARES)}
    users = Counter(volume for volumes in mounts.values() for volume in volumes)
    assert users["authority"] == 1
    for name in SITES:
        assert {v for v in mounts[name] if not v.startswith(name)} == {"public"}
        assert mounts[name]["public"]["read_only"] and mounts[name][f"{name}-table"]["read_only"]
        assert users[f"{name}-state"] == 1
        (network,) = config["services"][name]["networks"]
        assert config["networks"][network]["internal"]


def test_a_sites_backup_cannot_set_a_run_back(tmp_path):
    site = tmp_path / "state" / "site"
    RunFolder(site, "unfinished").path.mkdir(parents=True)
    (site / "secret").touch()
    (backup,) = re.findall(r"-T site (tar .*) >", commands("> backup/state.tar"))
    command = shlex.split(backup.replace("/var/lib/feddag", "state"))
    with (tmp_path / "state.tar").open("wb") as file:
        subprocess.run(command, cwd=tmp_path, stdout=file, check=True)
    with tarfile.open(file.name) as archive:
        assert set(archive.getnames()) == {".", "./site", "./site/secret"}


@pytest.mark.slow
def test_own_files_replace_the_simulated_ones(checkout, engine, tmp_path):
    generate(DATA).frames()[0][:123].to_csv(own := tmp_path / "my north.tsv", sep="\t")
    project = Project(engine, checkout, configuration(SITE_1_FILE=own))
    found = project.exec("site-1", "feddag", "site", "check", check=False).stdout.decode()
    assert "file: 123 rows" in found
    refused = project.exec("tables", *project.services["tables"]["command"], check=False)
    assert refused.returncode == 2 and b"set all of SITE_1_FILE" in refused.stderr
