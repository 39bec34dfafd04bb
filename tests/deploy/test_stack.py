"""The compose file's own services, from `up` to a restore. One test, since each step builds on
the last and the stack is too dear to start twice."""

import re
import shutil
import socket
import ssl
import time

import numpy as np
import pytest

import feddag
from feddag.errors import RunError
from feddag.hub.demo import DATA, SITES
from feddag.lab.datasets import generate
from tests.deploy.compose import HUB, NOT_RUN, Project, configuration
from tests.deploy.engine import Container, Mount
from tests.deploy.guide import commands
from tests.deploy.images import system_image
from tests.deploy.monitoring import check_dashboards
from tests.deploy.programs import ROOT, program

IDLE_SECONDS = 12  # twice a refused node's pause, and twice that between scrapes
FORBIDDEN_PATHS = (
    "/v1/control/list-nodes",
    "/v1/runtime/get-run",
    "/health",
    "/v1/fleet/../control/list-nodes",
    "/v1/fleet/%2e%2e/control/list-nodes",
    "/v1/fleet/..%2fcontrol/list-nodes",
    "/v1/fleet/%252e%252e/control/list-nodes",
    "/v1/fleet/..;/control/list-nodes",
    "/v1/fleet/..\\control\\list-nodes",
    "/v1/control/list-nodes/../../fleet/get-run",
    "/v1/control/list-nodes?/v1/fleet/get-run",
    "/v1/control/list-nodes#/../../fleet/get-run",
    "/v1/fleet/get-run%0a/v1/control/list-nodes",
    "//v1/control/list-nodes",
    "/V1/Control/list-nodes",
    "https://superlink:9443/v1/control/list-nodes",
)


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("checkout", marks=pytest.mark.slow),
        pytest.param("built", marks=pytest.mark.images),
    ],
)
def test_the_stack_from_first_start_to_restore(kind, request, engine, tmp_path):
    images = request.getfixturevalue(kind)
    (results := tmp_path / "results").mkdir()
    shutil.chown(results, 1234)
    np.save(truth := tmp_path / "truth.npy", generate(DATA).truth)
    variables = {"OUTPUT_DIR": results, "HOST_UID": 1234, "TRUE_DAG_PATH": truth}
    variables |= {"API_PORT": 8001, "GRAFANA_PORT": 3001}
    config = configuration(HUB_HOST="gateway", **variables)
    project = Project(engine, images, allowing_exact_runs(config, tmp_path / "policy.toml"))
    project.up()
    the_demo_fills_the_dashboards(project)
    a_run_over_rest_equals_one_in_process(project, results)
    a_site_reaches_only_the_fleet_api(project)
    a_revoked_site_stays_out_through_a_restart_until_it_is_readmitted(project)
    a_hospital_joins_and_is_revoked(project, images, tmp_path / "hospital")
    services_that_restart_in_the_worst_order_wait_for_each_other(project)
    the_gateway_follows_the_superlink(project)
    an_idle_stack_is_silent(project)
    hub = a_backup_restores_into_an_empty_hub(project, images, tmp_path)
    renewed_certificates_need_no_change_at_the_sites(hub, tmp_path)


def allowing_exact_runs(config, policy):
    """The sites' noise is secret, so only an exact run can equal one in a single process."""
    policy.write_text("allow-exact = true")
    policy.chmod(0o644)
    mount = {
        "type": "bind",
        "source": str(policy),
        "target": "/data/policy.toml",
        "read_only": True,
    }
    for name in SITES:
        config["services"][name]["volumes"].append(mount)
        config["services"][name]["environment"]["FEDDAG_POLICY_FILE"] = mount["target"]
    return config


def the_demo_fills_the_dashboards(project):
    project.wait("demo")
    the_last_lines_say_how_to_sign_in(project)
    for name in (*SITES, "prometheus"):
        project.wait(name)
    token = project.shell(commands("exec api cat /secrets/admin-token").splitlines()[-1], None)
    assert len(token) >= 24
    with project.client() as client:
        (run,) = client.runs()
        assert (run.strategy, run.status) == ("GS_FedDAG", "succeeded")
        assert client.run(run.id).metrics.f1 > 0.5
    check_dashboards(project, run.id)


def the_last_lines_say_how_to_sign_in(project):
    lines = project.engine.log("demo").splitlines()[-4:]
    assert [line.split()[-1] for line in lines[::2]] == [f"http://localhost:{n}001" for n in (8, 3)]
    for line in lines[1::2]:
        assert len(project.shell(line[line.index("docker compose") :], None)) >= 24


def a_run_over_rest_equals_one_in_process(project, results):
    with project.client() as client:
        run = client.submit(mechanisms="per-site", exact=True)
        result = client.result(run.id)
    tables = [project.volume(f"{name}-table") / "site.csv" for name in SITES]
    frames = [np.loadtxt(table, delimiter=",", skiprows=1) for table in tables]
    expected = feddag.discover(frames, mechanisms="per-site", exact=True).weights
    np.testing.assert_allclose(result.weights, expected)
    assert result.summary.metrics.true_edges == generate(DATA).truth.sum()
    saved = results / run.id / "W_final.npy"
    assert saved.stat().st_uid == 1234
    np.testing.assert_array_equal(np.load(saved), result.weights)
    for name in ("executor", "site-1"):
        root = project.engine.root(name)
        shipped, used = (
            sorted(path.name for path in (root / top / "kernels").glob("*/*.nbc"))
            for top in ("opt", "tmp")
        )
        assert shipped and used == shipped, "a kernel was compiled at run time"


def connect_to_gateway(project, site="site-1"):
    context = ssl.create_default_context(cafile=project.volume("public") / "ca.crt")
    address = project.engine.neighbours(site)["gateway"], 8443
    with project.engine.inside(site):
        return context.wrap_socket(socket.create_connection(address), server_hostname="gateway")


def a_site_reaches_only_the_fleet_api(project):
    def send(path, method="POST", length=0):
        with connect_to_gateway(project) as connection, connection.makefile("rb") as answer:
            head = f"Host: gateway\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
            connection.sendall(f"{method} {path} HTTP/1.1\r\n{head}".encode())
            return int(answer.readline().split()[1])

    def arrivals():
        lines = project.engine.log("superlink").splitlines()
        return [line for line in lines if f" {gateway}:" in line]

    gateway = project.engine.neighbours("superlink")["gateway"]
    before = len(arrivals())
    assert {path: send(path) for path in FORBIDDEN_PATHS} == dict.fromkeys(FORBIDDEN_PATHS, 404)
    assert send("/v1/fleet/get-run", "GET") == 403
    assert send("/v1/fleet/push-object", length=17 * 2**20) == 413
    send("/v1/fleet/last")
    project.engine.until(lambda: "/v1/fleet/last" in "".join(arrivals()), "the last request", 20)
    assert len(arrivals()) == before + 1, "the refusals must be the gateway's own"

    assert project.engine.neighbours("site-1").keys() == {"site-1", "gateway"}
    for host, port in (("superlink", 9443), ("api", 8000), ("postgres", 5432)):
        for address in project.engine.addresses(host):
            with project.engine.inside("site-1"), pytest.raises(OSError, match="unreachable"):
                socket.create_connection((address, port), timeout=5)


def a_revoked_site_stays_out_through_a_restart_until_it_is_readmitted(project):
    def registered():
        with project.client() as client:
            return [site.name for site in client.sites()]

    project.exec("api", "feddag", "hub", "revoke-site", "site-3")
    project.stop("demo", "api", "site-3")
    project.start("demo", "site-3")
    project.engine.until(lambda: "Waiting for the API" in project.engine.log("demo"), "the demo")
    project.start("api")
    project.wait("demo")
    assert registered() == ["site-1", "site-2"]
    advice = project.engine.log("demo").partition("site-3 stays out")[2].splitlines()[0]
    project.shell("\n".join(re.findall("`(.*?)`", advice)), None)
    assert registered() == list(SITES)


def a_hospital_joins_and_is_revoked(hub, images, folder):
    folder.mkdir()
    for name in ("data", "kit"):
        (folder / name).mkdir(mode=0o700)
    shutil.copy(ROOT / "deploy/compose.site.yml", folder / "compose.yml")
    frames = generate(DATA.model_copy(update={"num_clients": 4})).frames()
    frames[3].to_parquet(table := folder / "data/patients.parquet")
    table.chmod(0o600)

    def hospital():
        variables = {"SITE_FILE": "patients.parquet", "HTTPS_PROXY": "http://proxy:3128"}
        variables["HOST_GID"] = table.stat().st_gid
        return Project(hub.engine, images, configuration([folder / "compose.yml"], **variables))

    # The hospital's only way out.
    hub.engine.add_host("proxy", ["default", "outside"])
    (settings := folder / "proxy.conf").write_text("Port 3128\nTimeout 60\nConnectPort 8443\n")
    command = (program("tinyproxy"), "-d", "-c", "/proxy.conf")
    mounts = (Mount(settings, "/proxy.conf"), Mount(None, "/tmp"))
    hub.engine.start("proxy", Container("proxy", system_image(), command, "1:1", mounts=mounts))

    key = hospital().shell(commands("site feddag site key").splitlines()[-1], folder).strip()
    hub.shell(commands("api feddag hub add-site").replace("$KEY", key), folder)
    unpack, start = commands("tar -xf kit.tar -C kit").split("\n", 1)
    hospital().shell(unpack, folder)
    (site := hospital()).shell(start, folder)
    site.wait("site")
    a_sites_backup_restores_into_an_empty_volume(site, folder)

    with hub.client() as client:
        run = client.submit(form="linear", mechanisms="shared", sites=["site-1", "north"])
        with pytest.raises(RunError, match="partners-changed"):
            client.result(run.id)
        assert "north" in hub.exec("site-1", "feddag", "site", "approve").stdout.decode()
        client.resume(run.id)
        assert {site.name for site in client.result(run.id).summary.sites} == {"site-1", "north"}

    hub.shell(commands("api feddag hub revoke-site"), folder)
    hub.engine.until(lambda: "cannot use the hub" in hub.engine.log("site"), "the revocation", 60)


def online(project):
    with project.client() as client:
        return {site.name: site.online for site in client.sites()}


def joins(project):
    return {name: project.engine.log(name).count("joined the hub") for name in (*SITES, "site")}


def all_but_the_revoked_site_join_after(project, before):
    def joined():
        return {name for name, count in joins(project).items() if count > before[name]}

    project.engine.until(lambda: joined() >= set(SITES), "the sites to join", 90)
    project.engine.until(lambda: online(project) == dict.fromkeys(SITES, True), "the sites", 30)
    assert joined() == set(SITES)


def services_that_restart_in_the_worst_order_wait_for_each_other(project):
    """No service may exit meanwhile: `Engine.until` fails if one does."""
    names = project.services.keys() - NOT_RUN
    project.stop()
    before, said = joins(project), {name: len(project.engine.log(name)) for name in names}

    def complains(name):
        return bool(project.engine.log(name)[said[name] :])

    project.start(*names - {"postgres", "superlink"})
    waiting = ("api", "demo", "executor", "gateway", "migrate")
    project.engine.until(lambda: all(map(complains, waiting)), "the services to miss their peers")
    project.start("postgres", "superlink")
    for name in names:
        project.wait(name)
    the_last_lines_say_how_to_sign_in(project)
    all_but_the_revoked_site_join_after(project, before)


def the_gateway_follows_the_superlink(project):
    def refusals():
        return project.engine.log("superlink").count('activate-node HTTP/1.1" 412')

    project.stop("superlink")
    project.engine.move("superlink")
    before, refused = joins(project), refusals()
    project.start("superlink")
    project.engine.until(lambda: refusals() > refused, "the revoked site to be refused", 90)
    all_but_the_revoked_site_join_after(project, before)
    with project.client() as client:
        run = client.submit(form="linear", mechanisms="shared")
        assert [site.name for site in client.result(run.id).summary.sites] == list(SITES)


def an_idle_stack_is_silent(project):
    """Even with a revoked site at its door."""

    def logs():
        return {name: project.engine.log(name) for name in project.services.keys() - NOT_RUN}

    time.sleep(3)  # for the last run's end to be logged
    before = logs()
    for name in project.services.keys() - NOT_RUN:
        project.probe(name)
    time.sleep(IDLE_SECONDS)
    assert {name: text.removeprefix(before[name]) for name, text in logs().items()} == (
        dict.fromkeys(before, "")
    )


def a_sites_backup_restores_into_an_empty_volume(site, folder):
    def lasting():
        state = site.volume("state") / "site"
        return {name: (state / name).read_bytes() for name in ("node.key", "secret")}

    before = lasting()
    site.shell(commands("> backup/state.tar"), folder)
    assert (folder / "backup").stat().st_mode & 0o077 == 0
    site.stop("site")
    shutil.rmtree(site.volume("state"))
    site.shell(commands("< backup/state.tar"), folder)
    site.wait("site")
    assert lasting() == before


def a_backup_restores_into_an_empty_hub(project, images, folder):
    project.shell(commands("pg_dump"), folder)
    with project.client() as client:
        runs = list(client.runs())
        files = client.files(runs[0].id)
    old_token = (project.volume("authority") / "admin-token").read_text()
    before = joins(project)
    project.stop(*project.services.keys() - NOT_RUN - set(SITES))

    hub = Project(project.engine, images, configuration(HUB, HUB_HOST="gateway"))
    assert not hub.volume("authority").exists()
    hub.shell(commands("pg_restore"), folder)
    hub.wait("api")
    assert (hub.volume("api-secrets") / "admin-token").read_text() == old_token
    with hub.client() as client:
        assert len(runs) == 4 and list(client.runs()) == runs
        assert client.files(runs[0].id) == files
    all_but_the_revoked_site_join_after(hub, before)
    return hub


def renewed_certificates_need_no_change_at_the_sites(hub, folder):
    def certificate():
        with connect_to_gateway(hub) as connection:
            return connection.getpeercert()["serialNumber"]

    before = certificate()
    hub.shell(commands("init feddag hub renew"), folder)
    assert certificate() != before
    with hub.client() as client:
        run = client.submit(form="linear", mechanisms="shared")
        assert len(client.result(run.id).summary.sites) == 3
