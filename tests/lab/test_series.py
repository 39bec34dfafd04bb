import numpy as np
import pytest

from feddag.errors import InputError
from feddag.lab.datasets import generate
from feddag.spec.run import parse_spec


def test_least_squares_recovers_the_weights():
    data = generate(
        parse_spec({"lags": 2, "num-nodes": 6, "num-subjects": 2000, "units": "rescaled"})
    )
    steps = np.concatenate(data.sites).reshape(-1, 20, 6)
    rows = np.concatenate([steps[:, 2:], steps[:, 1:-1], steps[:, :-2]], axis=2).reshape(-1, 18)
    assert data.truth.sum() == 12 + 6 + 6
    assert not data.truth[:, 6:].any()
    for child in range(6):
        parents = data.truth[:, child]
        fit = np.linalg.lstsq(rows[:, parents], rows[:, child])[0]
        assert fit == pytest.approx(data.weights[parents, child], rel=0.1)


def test_frames_place_each_row_and_declare_how():
    spec = parse_spec({"lags": 1, "num-nodes": 2, "num-subjects": 2, "num-steps": 2})
    data = generate(spec)
    assert data.frames()[1][["subject", "time"]].to_numpy().tolist() == [
        [3, 0],
        [3, 1],
        [4, 0],
        [4, 1],
    ]
    assert data.declare(spec).index_columns == ("subject", "time")


def test_keys_that_series_ignore_are_refused():
    with pytest.raises(InputError, match="'sem-type' does not go with simulated series"):
        generate(parse_spec({"lags": 1, "sem-type": "gp"}))
