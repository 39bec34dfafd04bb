"""The keys of discovery and of knowledge, and all groups of keys together."""

from typing import Any, Literal

from feddag.spec.analysis import AnalysisKeys
from feddag.spec.cohort import CohortKeys
from feddag.spec.data import DataKeys
from feddag.spec.effect import EffectKeys
from feddag.spec.keys import DISCOVER, SEARCH, Keys, Strategy, key
from feddag.spec.network import NetworkKeys
from feddag.spec.privacy import PrivacyKeys
from feddag.spec.study import StudyKeys
from feddag.spec.time import TimeKeys
from feddag.spec.training import TrainingKeys

Pairs = tuple[tuple[str, str], ...]
MAX_RESAMPLES = 1000


class CoreKeys(Keys):
    name: str | None = key(None, "A label for the run.", max_length=200)
    strategy: Strategy = key("search", "How the graph is learned.", analyses=DISCOVER)
    mechanisms: Literal["auto", "shared", "per-site"] = key(
        "auto",
        "Whether coefficients are `shared` by all sites or fitted `per-site`.",
        strategies=SEARCH,
    )
    form: Literal["auto", "linear", "nonlinear"] = key(
        "auto",
        "Whether effects of continuous causes are `linear` or `nonlinear`.",
        strategies=SEARCH,
    )
    equal_variance: bool = key(
        False,
        "Assume linear effects and equal noise variance in the data's own units.",
        strategies=("search", "AS_FedDAG_linear"),
    )
    seed: int = key(0, "The same data, spec and seed give the same graph.", ge=0, lt=2**63)
    tiers: tuple[tuple[str, ...], ...] = key(
        (), "Groups of columns in order of time: none can cause one in an earlier group."
    )
    forbidden: Pairs = key((), "[cause, effect] pairs that must not be edges.")
    required: Pairs = key((), "[cause, effect] pairs that must be edges.")
    no_causes: tuple[str, ...] | None = key(
        None,
        "Columns that no other column causes. By default age, sex, gender, race and ethnicity.",
        analyses=("discover", "effect", "check"),
    )
    randomised: tuple[str, ...] = key(
        (), "Columns assigned at random, such as a trial's arm: nothing causes them."
    )
    hidden_causes: bool = key(
        True,
        "Allow for unmeasured confounders. False assumes that there are none.",
        analyses=DISCOVER,
    )
    knowledge_path: str | None = key(
        None, "A file of tiers and forbidden or required edges, in Tetrad's format.", path=True
    )
    stability: int = key(
        0,
        "The number of bootstrap samples in which to look for each edge again.",
        strategies=SEARCH,
        ge=0,
        le=MAX_RESAMPLES,
    )
    true_edges: Pairs | None = key(None, "The true graph as [cause, effect] pairs, for metrics.")
    true_dag_path: str | None = key(None, "The true graph: a matrix or an edge list.", path=True)
    centralized_data_path: str | None = key(None, "One file to split into sites.", path=True)
    data_dir: str | None = key(None, "A folder of `client_<id>.npy` files.", path=True)
    output_dir: str | None = key(None, "Where the result folder goes.", path=True)


class AllKeys(
    StudyKeys,
    NetworkKeys,
    PrivacyKeys,
    TimeKeys,
    DataKeys,
    TrainingKeys,
    CohortKeys,
    CoreKeys,
    EffectKeys,
    AnalysisKeys,
):
    """What the rules between groups read."""


def key_usage(name: str) -> dict[str, Any]:
    """Return `x-analyses`, `x-strategies` and `x-path` of the key with this Python name."""
    usage = AllKeys.model_fields[name].json_schema_extra
    assert isinstance(usage, dict)
    return usage
