import subprocess
import sys

import networkx
import numpy as np
import pytest

from feddag.errors import InputError
from feddag.lab.datasets import generate
from feddag.lab.network_files import bundled_networks
from feddag.spec.run import parse_spec

BIF = """network tiny {
}
variable Pain {
  type discrete [ 2 ] { None, Severe };
}
variable Drug {
  type discrete [ 3 ] { NA, Low, High };
}
variable Sleep {
  type discrete [ 2 ] { Poor, Good };
}
probability ( Pain ) {
  table 0.7, 0.3;
}
probability ( Drug ) {
  table 0.5, 0.0, 0.5;
}
probability ( Sleep | Drug, Pain ) {
  (NA, None) 0.1, 0.9;
  (NA, Severe) 0.8, 0.2;
  (Low, None) 0.5, 0.5;
  (Low, Severe) 0.5, 0.5;
  (High, None) 0.3, 0.7;
  (High, Severe) 0.6, 0.4;
}"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def sample(dataset, **keys):
    return generate(parse_spec({"dataset": str(dataset), **keys}))


def test_the_wheel_holds_its_networks():
    assert len(bundled_networks()) == 28


@pytest.mark.parametrize(
    ("dataset", "message"), [("alarn", "Did you mean 'alarm'"), ("none.bif", "no file none.bif")]
)
def test_an_unknown_network_is_refused(dataset, message):
    with pytest.raises(InputError, match=message):
        sample(dataset)


@pytest.mark.slow
class TestThroughBnlearn:
    def test_a_bif_file_is_sampled_by_its_tables_with_its_labels(self, tmp_path):
        (tmp_path / "tiny.bif").write_text(BIF)
        data = sample(tmp_path / "tiny.bif", num_samples=40000)
        frame = data.frames()[0]
        poor = (frame.Sleep == "Poor").groupby([frame.Drug, frame.Pain], observed=True).mean()
        expected = {
            ("NA", "None"): 0.1,
            ("NA", "Severe"): 0.8,
            ("High", "None"): 0.3,
            ("High", "Severe"): 0.6,
        }
        assert poor.to_dict() == pytest.approx(expected, abs=0.02)
        assert np.argwhere(data.truth).tolist() == [[0, 2], [1, 2]]
        assert frame.equals(sample(tmp_path / "tiny.bif", num_samples=40000).frames()[0])

    @pytest.mark.parametrize("text", ["", "words", BIF.replace("0.7, 0.3", "0.7, 0.7")])
    def test_a_broken_file_is_named(self, tmp_path, text):
        (tmp_path / "bad.bif").write_text(text)
        with pytest.raises(InputError, match=r"bad\.bif is not a valid BIF"):
            sample(tmp_path / "bad.bif")

    def test_child_is_the_same_from_the_wheel_the_cache_and_a_damaged_cache(self, tmp_path):
        data = sample("Child", num_samples=10)
        assert (len(data.variables), data.truth.sum()) == (20, 25)
        (cached,) = tmp_path.rglob("*.json")
        written = cached.stat().st_ino
        assert sample("child", num_samples=10).frames()[0].equals(data.frames()[0])
        assert cached.stat().st_ino == written
        cached.write_text("[{")
        assert sample("child", num_samples=10).frames()[0].equals(data.frames()[0])

    def test_a_gaussian_network_has_the_moments_that_pgmpy_derives(self):
        from pgmpy.models import LinearGaussianBayesianNetwork

        data = sample("ecoli70", num_samples=50000)
        model = LinearGaussianBayesianNetwork.load(bundled_networks()["ecoli70"])
        order = [data.variables.index(name) for name in networkx.topological_sort(model)]
        mean, covariance = model.to_joint_gaussian()
        rows = np.concatenate(data.sites)[:, order]
        assert rows.mean(axis=0) == pytest.approx(mean, abs=0.03)
        assert np.cov(rows.T) == pytest.approx(covariance, abs=0.06)

    def test_loading_is_quiet_and_leaves_warnings_on(self):
        code = (
            "import warnings; from feddag.lab.datasets import DataKeys, generate;"
            "generate(DataKeys(dataset='asia')); warnings.warn('still heard')"
        )
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        assert (done.stdout, done.stderr) == ("", "<string>:1: UserWarning: still heard\n")
