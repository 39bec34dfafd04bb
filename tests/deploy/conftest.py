import hashlib
from contextlib import closing

import pytest

from tests.deploy.engine import Engine
from tests.deploy.images import built_images, checkout_images, foreign_images
from tests.deploy.programs import ROOT, run
from tests.postgres import postgres  # noqa: F401


@pytest.fixture
def engine(tmp_path):
    with closing(Engine(tmp_path)) as engine:
        yield engine


@pytest.fixture(scope="session")
def checkout(pytestconfig, tmp_path_factory):
    # Numba notices a change to a kernel's own file, but not to the files that it calls into.
    sources = sorted(ROOT.glob("services/feddag/**/kernel_*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    kernels = pytestconfig.cache.mkdir(f"kernels-{digest[:12]}")
    return foreign_images() | checkout_images(kernels, tmp_path_factory.mktemp("checkout"))


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    images, release = built_images(folder)
    yield foreign_images() | images
    release()
    run("rm", "-rf", folder)
