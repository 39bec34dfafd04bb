"""deploy/images/install, against a mirror with a tiny package in place of each build of torch."""

import subprocess
import sys
import zipfile

import pytest

from tests.deploy.programs import ROOT, run

pytestmark = pytest.mark.slow

WORKING = "from unittest.mock import Mock\nones = Mock()\n"
CPU = ("torch", "2.13.0+cpu", WORKING)
CUDA = ("torch", "2.13.0", f"import cublas\n{WORKING}", "cublas")
CUBLAS = ("cublas", "1.0", "")
BROKEN = ("torch", "2.13.0", "raise ValueError('libcublas.so not found')")


def index(folder, *packages):
    folder.mkdir()
    for name, version, source, *needs in packages:
        (project := folder / name).mkdir()
        wheel, about = f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
        (project / "index.html").write_text(f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>')
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {need}" for need in needs]
        with zipfile.ZipFile(project / wheel, "w") as archive:
            archive.writestr(f"{name}.py", source)
            archive.writestr(f"{about}/METADATA", "\n".join(lines))
            archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            archive.writestr(f"{about}/RECORD", "")
    return folder.as_uri()


@pytest.fixture
def install(tmp_path):
    """Gives the finished script, and the packages that it installed."""
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = f'#!/bin/sh\nexec {sys.executable} -m pip --python {venv}/bin/python "$@"\n'
    (venv / "bin/pip").write_text(pip)
    (venv / "bin/pip").chmod(0o755)
    (pins := tmp_path / "pins.txt").write_text("torch==2.13.0\n")

    def install(mirror, torch_index=None):
        environment = {
            "PATH": f"{venv}/bin:/usr/bin:/bin",
            "PIP_CONFIG_FILE": "/dev/null",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_INDEX_URL": index(tmp_path / "mirror", *mirror),
            "TORCH_INDEX": "" if torch_index is None else index(tmp_path / "cpu", *torch_index),
        }
        done = run("sh", ROOT / "deploy/images/install", pins, env=environment, check=False)
        return done, {path.stem for path in venv.glob("lib/*/site-packages/*.dist-info")}

    return install


@pytest.mark.parametrize(
    ("torch_index", "packages"),
    [([CPU], {"torch-2.13.0+cpu"}), (None, {"torch-2.13.0", "cublas-1.0"})],
)
def test_torch_comes_with_just_what_its_build_needs(install, torch_index, packages):
    done, installed = install([CUDA, CUBLAS], torch_index)
    assert (done.returncode, installed) == (0, packages), done.stderr


@pytest.mark.parametrize(
    ("mirror", "torch_index", "advice"),
    [
        ([CUDA, CUBLAS], [], "leave it empty (TORCH_INDEX=)"),
        ([CUDA], None, "PIP_INDEX_URL must name a full mirror"),
        ([BROKEN], None, "TORCH_INDEX must name an index with the CPU build"),
    ],
)
def test_a_build_without_a_working_torch_stops_and_says_what_to_set(
    install, mirror, torch_index, advice
):
    done, _ = install(mirror, torch_index)
    assert done.returncode == 1 and advice in done.stderr
