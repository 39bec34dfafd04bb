"""The one regression query, against statsmodels on the pooled rows."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.stats import norm
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_hess

import feddag
from feddag.federation.asking import ask
from feddag.models.blocks import Blocks
from feddag.models.child import Start
from feddag.models.holders import Holders
from feddag.models.likelihoods import LIKELIHOODS
from feddag.models.regression import regress
from feddag.models.regression_query import Regression, Regressions
from tests.analyses.discover.search.recorded import TIMED, censored_time, sites
from tests.studies import asked, study_of


def draw(random, rows):
    table = censored_time(random, rows)
    mean = 0.6 * table["a"] - 0.8 * table["b"] + random.normal(0, 0.5)
    return table | {
        "gaussian": mean + random.normal(size=rows),
        "logistic": (mean + random.logistic(size=rows) > 0.5) * 1,
        "ordinal": np.digitize(mean + random.logistic(size=rows), [-1.5, 0, 1]),
        "count": random.poisson(np.exp(1 + mean)),
        "censored": np.minimum(mean + random.normal(size=rows), 0.4),
    }


def fitted(frames, child, likelihood, steps=6):
    """Newton's method from zero. Returns slopes and standard errors for a unit of `a` and `b`."""
    study = study_of(frames, columns=TIMED | {"count": {"kind": "count"}}, exact=True)
    at, start = study.layout.names.index, None
    blocks = Blocks(layout=study.layout, width=1, ordered=(at("ordinal"),))
    family = at(child), (at("a"), at("b"))
    for _ in range(steps):
        regression = Regression(
            child=family[0], parents=family[1], likelihood=likelihood, start=start, rough=False
        )
        ((regressed,),) = ask(
            study.federation, regress(study, blocks, Holders(study), [regression])
        )
        (fit,) = regressed.fit([family])
        start = Start(widths=fit.widths, coefficients=fit.coefficients)
    units = study.layout.scale[family[0]] if likelihood in ("gaussian", "censored") else 1
    units = units / study.layout.scale[list(family[1])]
    return fit.coefficients * units, np.sqrt(fit.covariance.diagonal()) * units


def tobit(rows, columns):
    def loss(theta):
        left, spread = rows.censored - columns @ theta[:-1], np.exp(theta[-1])
        terms = norm.logsf(left, scale=spread), norm.logpdf(left, scale=spread)
        return -np.where(rows.censored == 0.4, *terms).sum()

    best = minimize(loss, np.zeros(columns.shape[1] + 1))
    return best.x, np.sqrt(np.linalg.inv(approx_hess(best.x, loss)).diagonal())


@pytest.mark.parametrize("likelihood", sorted(LIKELIHOODS.keys() - {"table"}))
def test_newton_s_method_on_the_sums_agrees_with_a_pooled_fit(likelihood):
    frames = sites(draw, rows=1000)
    rows, site = pd.concat(frames, ignore_index=True), np.repeat(range(3), 1000)
    columns = np.hstack([rows[["a", "b"]], np.eye(3)[site]])
    if likelihood == "censored":
        slopes, errors = tobit(rows, columns)
    else:
        peer = {
            "gaussian": lambda: sm.OLS(rows.gaussian, columns).fit(),
            "logistic": lambda: sm.GLM(rows.logistic, columns, sm.families.Binomial()).fit(),
            "count": lambda: sm.GLM(rows["count"], columns, sm.families.Poisson()).fit(),
            "ordinal": lambda: OrderedModel(rows.ordinal, columns[:, :-1], distr="logit").fit(
                method="bfgs", disp=0
            ),
            "survival": lambda: PHReg(rows.time, columns[:, :2], rows.seen, strata=site).fit(),
        }[likelihood]()
        slopes, errors = np.array(peer.params), np.array(peer.bse)
    ours = fitted(frames, "time" if likelihood == "survival" else likelihood, likelihood)
    # These two give each site its own thresholds or spread, and the pooled fits do not.
    near = 0.3 if likelihood in ("ordinal", "censored") else 0.1
    np.testing.assert_allclose((ours[0] - slopes[:2]) / errors[:2], 0, atol=near)
    np.testing.assert_allclose(ours[1], errors[:2], rtol=0.1)


def test_a_family_that_one_site_alone_holds_whole_is_not_asked_about():
    frames = [frame[["a", "b", "c", "gaussian"]] for frame in sites(draw, count=4)]
    for frame, name in zip(frames, ["a", "b", "c"], strict=False):
        frame[name] = np.nan
    study = study_of(frames, exact=True)
    child, *parents = map(study.layout.names.index, ["gaussian", "a", "b", "c"])
    wanted = [Regression(child=child, parents=tuple(each)) for each in (parents, parents[:2])]
    (found,) = ask(
        study.federation,
        regress(study, Blocks(layout=study.layout, width=1), Holders(study), wanted),
    )
    assert found[0] is None
    assert found[1].patients == 1199
    assert [len(q.regressions) for q in asked(study) if isinstance(q, Regressions)] == [1]


@pytest.mark.parametrize(
    "keys", [{"child": 9}, {"parents": (0,)}, {"curved": (2,)}, {"likelihood": "eval"}]
)
def test_a_site_checks_a_regression_before_compiled_code_sees_it(keys):
    blocks = Blocks(layout=study_of(sites(censored_time, rows=50)).layout, width=1)
    with pytest.raises(ValueError, match="not a"):
        Regressions(
            blocks=blocks, regressions=(Regression(**{"child": 0, "parents": (1,)} | keys),)
        )


def test_the_manual_s_likelihood_is_chosen_fitted_and_recorded(monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()
    module = {}
    exec(re.search(r"Adding a likelihood.*?```python(.*?)```", manual, re.S)[1], module)
    monkeypatch.setitem(LIKELIHOODS, "gamma", *module["PROVIDES"])

    def costs(random, rows):
        table = draw(random, rows)
        return table | {"cost": random.gamma(3, np.exp(0.4 * table["a"] - 0.5 * table["b"]))}

    frames = sites(costs, rows=1000)
    rows, intercepts = pd.concat(frames), np.repeat(np.eye(3), 1000, axis=0)
    family = sm.families.Gamma(sm.families.links.Log())
    peer = sm.GLM(rows.cost, np.hstack([rows[["a", "b"]], intercepts]), family).fit()
    np.testing.assert_allclose(fitted(frames, "cost", "gamma")[0], peer.params[:2], rtol=1e-3)
    result = feddag.discover([frame[["a", "b", "cost"]] for frame in frames])
    assert result.summary.model["variables"]["cost"]["likelihood"] == "gamma"
    assert len(result.edges) == 2


def test_the_rows_at_a_limit_are_left_out_where_a_parent_must_be_measured():
    frames = [frame[["a", "censored", "gaussian"]] for frame in sites(draw)]
    for frame, kept in zip(frames, (1, 0, 30), strict=True):
        frame.loc[frame.index[frame.censored == 0.4][kept:], "gaussian"] = np.nan
    study = study_of(frames, exact=True)
    child, *parents = map(study.layout.names.index, ["gaussian", "censored", "a"])
    both = tuple(Regression(child=child, parents=parents, measured=m) for m in ((), parents[:1]))
    query = Regressions(blocks=Blocks(layout=study.layout, width=1), regressions=both)
    rows = study.federation.sum(query)["totals"][:, 0]
    assert round(rows[0] - rows[1]) == 1 + 30


def test_cox_s_model_is_not_fitted_on_the_events_of_one_site():
    frames = sites(censored_time)
    for frame, kept in zip(frames, (1, 0, 0), strict=True):
        frame.loc[frame.index[frame.seen == 1][kept:], "a"] = np.nan
    study = study_of(frames, columns=TIMED)
    at, blocks = study.layout.names.index, Blocks(layout=study.layout, width=1)
    cox = Regression(child=at("time"), parents=(at("a"),), likelihood="survival")
    assert ask(study.federation, regress(study, blocks, Holders(study), [cox])) == [[None]]
    assert not any(isinstance(query, Regressions) for query in asked(study))
