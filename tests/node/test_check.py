import sys
import time

import pytest

from feddag.flower.fleet import Fleet
from feddag.node.check import check_site
from feddag.server.stack import HOST, free_port
from feddag.site.keys import create_key
from feddag.site.settings import SiteSettings
from tests.sites import patients


@pytest.fixture
def settings(tmp_path):
    patients(50, 0).to_csv(tmp_path / "t.csv", index=False)
    create_key(tmp_path / "node.key")
    hub = f"{HOST}:{free_port()}"
    return SiteSettings(FEDERATED_DATA_PATH=tmp_path / "t.csv", site_dir=tmp_path, hub=hub)


def failures(settings):
    return {found.subject: found.text for found in check_site(settings) if not found.passed}


@pytest.mark.parametrize(
    ("ahead", "complaint"), [(0, None), (-200, None), (30, "ahead of"), (-400, "behind")]
)
def test_the_clock_is_held_to_the_superlinks_limits(settings, monkeypatch, ahead, complaint):
    monkeypatch.setattr(Fleet, "probe", lambda _: (True, time.time() - ahead))
    found = failures(settings)
    assert complaint in found["clock"] if complaint else not found


def test_each_fault_is_named_and_what_depends_on_it_is_not_tried(settings, tmp_path):
    patients(19, 0).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "node.key").chmod(0o644)
    found = failures(settings.model_copy(update={"ca_file": tmp_path / "t.csv"}))
    assert "19 rows are fewer than 20" in found["file"]
    assert "chmod" in found["key"]
    assert "not a PEM certificate" in found["certificate"]
    assert found["connection"].startswith("not tried")


def test_a_torch_that_does_not_load_is_found(settings, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise ValueError('libcublas.so not found')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    assert "ValueError: libcublas.so not found. Install" in failures(settings)["torch"]


def test_a_line_that_a_full_disk_cut_short_is_told_as_such(settings, tmp_path):
    (tmp_path / "audit.jsonl").write_text('{"format_version":1,"ti')
    (state,) = (found for found in check_site(settings) if found.subject == "state")
    assert state.passed and "line 1 of the log was cut short" in state.text
