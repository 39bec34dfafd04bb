"""What a security officer would try, on real processes."""

import os
import struct
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
from flwr.cli.build import build_fab_from_files
from flwr.proto.message_pb2 import Message

from feddag import pipeline
from feddag.federation.rounds import RunLog
from feddag.flower import envelope, routes
from feddag.flower.fleet import Delivery, Fleet
from feddag.flower.relay import MOST_NODE_BYTES
from feddag.flower.run_config import RunConfig
from feddag.flower.transport import tls_context
from feddag.server.certificates import create_authority
from feddag.server.control import HubRefusal
from feddag.server.stack import HOST, LocalStack, free_port
from feddag.site import protocol
from feddag.site.keys import create_key, read_key
from feddag.site.local import LocalLink
from feddag.spec.run import RunSpec
from feddag.tables.split import read_sites
from tests.site.wiretap import Wiretap
from tests.sites import audit_entries, patients
from tests.stacks import ALLOW_EXACT, Study, approve, assert_as_in_one_process, join

pytestmark = pytest.mark.slow

WORDS = {"ward": "Quarantine-Zeta", "note": "Mrs Quill's biopsy", "error": "seen-by-Dr-Ossuary"}
NUMBERS = {"age": 71.234567, "pressure": 987654.321}  # an ordinary value and a wild one

# Loaded by every Python process of the stack.
SITECUSTOMIZE = """
import os, sys

def note(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        place = arguments[1] if event in ("socket.connect", "socket.sendto") else arguments
        with open(os.environ["CONTACTS"], "a") as file:
            print(*([place] if isinstance(place, str) else place[:2]), sep=":", file=file)

sys.addaudithook(note)
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    files = [folder / f"{name}.csv" for name in "abc"]
    for seed, path in enumerate(files):
        frame = patients(200, seed).assign(note=[f"patient {n} was seen" for n in range(200)])
        if path.stem == "a":
            for row, (column, marker) in enumerate((WORDS | NUMBERS).items()):
                if column in frame:
                    frame.loc[row, column] = marker
        frame.to_csv(path, index=False)
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        patch.setenv("CONTACTS", str(folder / "contacts"))
        with LocalStack(folder / "stack") as stack, Wiretap(stack) as tap:
            join(stack, files[1:])
            stack.add_site("a", files[0], ALLOW_EXACT)
            stack.kill("a")
            program = stack.programs["a"]
            tapped = {**program.environment, "FEDDAG_HUB": tap.address}
            stack.programs["a"] = replace(program, environment=tapped)
            stack.launch("a")
            stack.wait_for_sites()
            assert Study(stack, exact=True).result().edges
            first_replies = list(tap.replies())
            yield SimpleNamespace(
                stack=stack, tap=tap, files=files, folder=folder, first_replies=first_replies
            )


def site_command(scene, *arguments, **overrides):
    stack = scene.stack
    environment = {**stack.environment(), **stack.programs["b"].environment, **overrides}
    command = [sys.executable, "-m", "feddag", "site", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_no_marker_leaves_the_site(scene):
    file = scene.files[0]
    original = file.read_text()
    file.write_text(original.replace(str(NUMBERS["age"]), WORDS["error"]))
    try:
        failure = Study(scene.stack).failure()
    finally:
        file.write_text(original)
    assert "site 'a' refused under rule 'values'" in failure
    assert WORDS["error"] in scene.stack.log_file("a").read_text()

    sent = scene.tap.everything()
    assert b"pressure" in sent and b"east" in sent  # column names and common labels do leave
    markers = [str(marker).encode() for marker in (WORDS | NUMBERS).values()]
    markers += [struct.pack(f"{order}d", x) for x in NUMBERS.values() for order in "<>"]
    assert [marker for marker in [*markers, str(file).encode()] if marker in sent] == []


def test_masked_replies_are_uncorrelated_with_the_true_answers(scene):
    class Recording(LocalLink):
        def collect(self, *query):
            terms = super().collect(*query)
            true.append(terms[0])
            return terms

    true = []
    spec = RunSpec(exact=True)
    pipeline.run(spec, Recording(read_sites(scene.files), spec), RunLog())
    replies = (protocol.unpack(reply, protocol.REPLIES) for reply in scene.first_replies)
    masked = {reply.number: body for reply, body in replies if isinstance(reply, protocol.Term)}
    assert [len(masked[number]) for number in sorted(masked)] == [len(term) for term in true]
    sent = np.frombuffer(b"".join(masked[number] for number in sorted(masked)), np.uint8)
    answers = np.frombuffer(b"".join(true), np.uint8)
    # Five standard errors, as the masks differ from run to run.
    assert abs(np.corrcoef(sent, answers)[0, 1]) < 5 / np.sqrt(len(sent))
    assert np.unpackbits(sent).mean() == pytest.approx(0.5, abs=2.5 / np.sqrt(8 * len(sent)))


def test_requests_and_replies_that_are_cut_off_are_sent_again(scene):
    scene.tap.cuts = [b'"kind":"offer"', b'"kind":"ask"', b"/push-last-part", b'"kind":"term"']
    assert_as_in_one_process(Study(scene.stack, exact=True).result(), scene.files)
    assert not scene.tap.cuts
    assert "repeat" in {entry.event for entry in audit_entries(scene.stack.site_folder("a"))}


def test_one_partner_fewer_or_one_patient_more_waits_for_approval(scene):
    stack, file = scene.stack, scene.files[1]
    assert Study(stack, sites=["b", "c"]).failure().count("'partners-changed'") == 2
    approve(stack, "c")
    assert "without 'a'" in site_command(scene, "approve").stdout

    pd.concat([pd.read_csv(file), patients(1, 9)]).to_csv(file, index=False)
    study = Study(stack, sites=["b", "c"])
    assert "site 'b' refused under rule 'rows-changed'" in study.failure()
    assert "differs by 1 row " in site_command(scene, "approve").stdout
    assert [site.rows for site in Study(stack, sites=["b", "c"]).result().summary.sites] == [
        201,
        200,
    ]


def test_the_error_names_every_site_that_waits(scene):
    stack = scene.stack
    originals = {file: file.read_text() for file in scene.files}
    try:
        for file, text in originals.items():
            file.write_text("".join(text.splitlines(keepends=True)[:-3]))
        failure = Study(stack).failure()
        assert all(f"site '{name}' refused under rule 'rows-changed'" in failure for name in "abc")
        for name in "abc":
            approve(stack, name)
        assert Study(stack).result().summary.sites[0].rows == 197
    finally:
        for file, text in originals.items():
            file.write_text(text)


def test_an_app_bundle_does_not_run_on_the_node(scene):
    planted = scene.folder / "planted"
    project = """
        [project]
        name = "planted"
        version = "1.0.0"
        [tool.flwr.app]
        publisher = "test"
        components = {serverapp = "feddag.server.app:app", clientapp = "planted:app"}
        config = {spec = "", resume = "", control-run = "", attempt = "", registered = ""}
    """
    code = f"open({str(planted)!r}, 'w').close()\nfrom feddag.flower.client_app import app\n"
    apps, _ = build_fab_from_files(
        {"pyproject.toml": project.encode(), "planted.py": code.encode()}
    )
    config = RunConfig({"output-dir": str(scene.folder / "out"), "num-clients": 3})
    run = scene.stack.wait_for_run(scene.stack.control.api.start(apps, config))
    assert run.status == "completed", run.details
    assert not planted.exists()
    paths = {path for path, _ in scene.tap.requests()}
    assert "/v1/fleet/await-message" in paths and "/v1/fleet/get-fab" not in paths


def test_an_unregistered_key_cannot_join(scene):
    stack = scene.stack
    settings = stack.site_environment("stranger", scene.files[2])
    stack.programs["stranger"] = replace(stack.programs["b"], environment=settings)
    stack.launch("stranger")
    stack.wait_for(lambda: "does not admit" in stack.log_file("stranger").read_text(), "a refusal")
    assert "has not joined" in site_command(scene, "health", **settings).stderr
    assert site_command(scene, "health", "--live", **settings).returncode == 0
    stack.kill("stranger")
    assert [node.name for node in stack.control.nodes()] == ["a", "b", "c"]
    assert (
        "FAIL  registration: the hub does not admit"
        in site_command(scene, "check", **settings).stdout
    )


def test_the_relay_serves_no_stranger(scene):
    stack, key = scene.stack, scene.folder / "relay.key"
    create_key(key)
    with closing(Fleet(stack.address, stack.ca_file, read_key(key))) as fleet:
        fleet.node_id = int(stack.control.nodes()[0].id)
        for call in (fleet.poll, lambda: fleet.reply(Delivery(Message(), None), b"a reply")):
            with pytest.raises(httpx.HTTPStatusError, match="401"):
                call()
    with httpx.Client(verify=tls_context(stack.ca_file), trust_env=False) as http:
        for route in (routes.SEND, routes.COLLECT):
            for headers in ({}, {"flwr-task-token": "a guess"}):
                answer = http.post(f"https://{stack.address}{route}", headers=headers)
                assert answer.status_code == 401


def test_the_relay_takes_only_parts_of_a_nodes_size_and_none_after_a_revocation(scene, monkeypatch):
    stack, key = scene.stack, scene.folder / "e.key"
    node = stack.control.register("e", create_key(key))
    delivery = Delivery(Message(metadata={"message_id": 32 * "0"}), None)
    large = bytes(2 * envelope.CHUNK_BYTES)
    with closing(Fleet(stack.address, stack.ca_file, read_key(key))) as fleet:
        fleet.activate()
        assert fleet.poll() is None
        fleet.reply(delivery, large)
        monkeypatch.setattr(envelope, "CHUNK_BYTES", MOST_NODE_BYTES)
        with pytest.raises(httpx.HTTPStatusError, match="413"):
            fleet.reply(delivery, large)
        stack.control.unregister(node)
        for call in (fleet.poll, lambda: fleet.reply(delivery, b"a reply")):
            with pytest.raises(httpx.HTTPStatusError, match="401"):
                call()


def test_a_name_has_one_key_and_a_revoked_key_stays_out(scene):
    control, key = scene.stack.control, create_key(scene.folder / "d.key")
    with pytest.raises(HubRefusal, match="another key"):
        control.register("A", key)
    node = control.register("d", key)
    assert control.register("d", key) == node
    control.unregister(node)
    control.unregister(node)
    with pytest.raises(HubRefusal, match="revoked"):
        control.register("d", key)
    assert control.run("12345") is None


def test_check_passes_beside_a_running_node_and_says_how_to_mend(scene):
    good = site_command(scene, "check")
    assert good.returncode == 0, good.stdout
    assert "'ward': labels 'east', 'west'" in good.stdout
    assert site_command(scene, "health").returncode == 0
    assert "another node is using" in site_command(scene, "run").stderr

    other = create_authority(scene.folder / "other")
    bad = site_command(scene, "check", "--ca-file", str(other), "--data", "absent.csv")
    assert bad.returncode == 2
    assert "FAIL  file: " in bad.stdout and "is not trusted" in bad.stdout
    closed = f"{HOST}:{free_port()}"
    assert (
        "cannot reach" in site_command(scene, "check", "--hub", closed, CONTACTS=os.devnull).stdout
    )


def test_no_process_contacts_any_address_but_the_hubs(scene):
    contacts = set((scene.folder / "contacts").read_text().split())
    (fork_server,) = (path for path in contacts if Path(path).match("pymp-*/*"))  # the executor's
    assert contacts == {fork_server, scene.stack.address, scene.tap.address}
