"""No way of checking out may matter. `make test-images` also builds from the awkward one."""

import pytest

from tests.deploy.checkouts import awkward_checkout
from tests.deploy.compose import configuration
from tests.deploy.programs import ROOT

pytestmark = pytest.mark.slow


def test_git_for_windows_checks_out_the_same_files(tmp_path):
    folder = awkward_checkout(tmp_path / "checkout")
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    assert {"entrypoint", "nginx.conf"} <= {name.name for name in names}
    assert not [n for n in names if (folder / n).read_bytes() != (ROOT / n).read_bytes()]


def test_no_service_depends_on_the_modes_of_the_checkouts_files():
    mounts = [m for s in configuration()["services"].values() for m in s.get("volumes", ())]
    assert {mount["source"] for mount in mounts if mount["type"] == "bind"} == {"/dev/null"}
