"""What the real `docker compose` makes of the files, against a mock of the engine."""

import tempfile
from pathlib import Path

import pytest

from tests.deploy.compose import DEMO, HUB, configuration
from tests.deploy.mock_docker import mock_docker
from tests.deploy.programs import ROOT, run

pytestmark = pytest.mark.slow

HUB_NETWORKS = {"control", "database", "fleet", "outside", "web"}


@pytest.fixture
def compose():
    # Not tmp_path, which can be too long for a socket.
    with tempfile.TemporaryDirectory() as home, mock_docker(Path(home, "socket")) as docker:

        def compose(files, *arguments):
            options = [f"--file={file}" for file in files] + ["--env-file=/dev/null"]
            environment = {"DOCKER_HOST": f"unix://{home}/socket", "HOME": home}
            run("docker-compose", *options, *arguments, cwd=ROOT, env=environment, timeout=120)
            return docker

        yield compose


def test_up_with_wait_tells_whether_the_demo_succeeded(compose):
    docker = compose(DEMO, "up", "-d", "--wait")
    docker.exit_codes["demo"] = 1
    compose(DEMO, "up", "-d")
    with pytest.raises(AssertionError, match=r"demo.* didn't complete successfully"):
        compose(DEMO, "up", "-d", "--wait")


@pytest.mark.parametrize("files", [DEMO, HUB])
def test_the_stack_stops_starts_and_restarts(compose, files):
    def running():
        states = {name: found["State"]["Status"] for name, found in docker.containers.items()}
        return {name for name, state in states.items() if state == "running"}

    docker = compose(files, "up", "-d")
    before = running()
    compose(files, "stop")
    assert before and not running()
    for command in ("start", "restart"):
        compose(files, command)
        assert running() == before


def test_a_hub_makes_no_network_for_the_demo(compose):
    docker = compose(HUB, "up", "-d", "--wait")
    assert docker.networks.keys() == {f"feddag-hub_{name}" for name in HUB_NETWORKS}


def test_env_chooses_every_source():
    def sources(**variables):
        services = configuration(**variables)["services"].values()
        pulled = {s["image"] for s in services if s.get("pull_policy") != "never"}
        server, client = (s["build"]["args"] for s in services if "build" in s)
        assert server == client
        base = server.pop("BASE")
        return {image.partition("/")[0] for image in (*pulled, base)}, server

    assert sources() == ({"docker.io"}, {})
    mirrors = {"PIP_INDEX_URL": "https://mirror.example.org/simple", "TORCH_INDEX": ""}
    registry = "mirror.example.org:5000"
    assert sources(PUBLIC_REGISTRY=registry, **mirrors) == ({registry}, mirrors)
