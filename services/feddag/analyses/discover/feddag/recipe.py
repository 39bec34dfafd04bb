"""The presets: a value for every training key that the user left unset."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from feddag.errors import InputError
from feddag.federation.interface import Consortium
from feddag.spec.core import key_usage
from feddag.spec.keys import LINEAR, kebab
from feddag.spec.run import RunSpec
from feddag.spec.training import Acyclicity, UpdateBits

MIN_SITE_BITS = 4
EDGE_NATS = 12.0  # what an edge must add to the log-likelihood; chosen on seeds under 1000


@dataclass(frozen=True)
class Recipe:
    """The training keys of the run spec, none of them unset. The defaults are the networks'."""

    warm_start: bool = True
    num_rounds: int = 40
    it_fl: int = 45
    it_fl_cap: int = 0
    lr: float = 0.07
    lambda1: float = 0.0
    l1_graph_penalty: float = 0.0
    graph_thres: float = 0.5
    prune_cyclic: bool = True
    temperature: float = 0.25
    gumbel: bool = True
    w_init: float = 0.0
    hidden_size: int = 16
    num_hidden_layers: int = 2
    model_seed: int = 0
    acyclicity: Acyclicity = "expm"
    al_mode: Literal["retry", "paper"] = "paper"
    rho_init: float = 0.002
    rho_scale: float = 1.35
    rho_max: float = 1e14
    rho_runaway_factor: float = 0.0
    alpha_init: float = 0.0
    h_tol: float = 1e-3
    h_thres: float = 0.5
    init_iter: int = 6
    al_every: int = 1
    max_retries: int = 10
    stuck_patience: int = 2
    update_bits: UpdateBits = 16

    @property
    def steps(self) -> int:
        return min(self.it_fl, self.it_fl_cap or self.it_fl)

    @property
    def rho_ceiling(self) -> float:
        return min(self.rho_max, self.rho_init * self.rho_runaway_factor or math.inf)


def resolve(spec: RunSpec, variables: int, consortium: Consortium) -> Recipe:
    """Return the preset for a study of this size, with the keys of `spec` in their places."""
    if spec.preset == "paper":
        recipe = _paper(spec, variables)
    else:
        recipe = _default(spec, variables, consortium)
    given = {field.name: getattr(spec, field.name) for field in fields(Recipe)}
    recipe = replace(recipe, model_seed=spec.seed)
    recipe = replace(recipe, **{name: value for name, value in given.items() if value is not None})
    _check(recipe, spec, len(consortium.sites))
    return recipe


def spec_keys(recipe: Recipe, strategy: str) -> dict[str, Any]:
    """Return the recipe as the run-spec keys that `strategy` uses."""
    return {
        kebab(field.name): getattr(recipe, field.name)
        for field in fields(Recipe)
        if strategy in key_usage(field.name)["x-strategies"]
    }


def _default(spec: RunSpec, variables: int, consortium: Consortium) -> Recipe:
    """No value here depends on the data's units, and each follows the size of the study."""
    rows = consortium.rows
    # rho sweeps the same range however many subproblems there are. A retry spends a second one.
    tries = 2 if spec.al_mode == "retry" else 1
    base = Recipe(num_rounds=Recipe.num_rounds * tries, max_retries=1)
    subproblems = (spec.num_rounds or base.num_rounds) / tries / (spec.al_every or 1)
    pace = base.rho_scale ** (Recipe.num_rounds / max(subproblems, 8))
    if spec.strategy not in LINEAR:
        networks = replace(
            base,
            l1_graph_penalty=EDGE_NATS / rows,
            rho_init=0.002 / variables,
            rho_scale=pace,
            h_tol=0.0025 * variables,
            update_bits=32 if spec.strategy == "GS_FedDAG" else 16,  # U alone is small as it is
        )
        if spec.warm_start is False:
            # All gates start half open, and h would shut the weak edges before they are learned.
            gentle = replace(networks, rho_init=networks.rho_init / 10, rho_scale=pace ** (4 / 3))
            return replace(gentle, it_fl=60, lr=0.1, temperature=0.5)
        return networks
    standard_error = 1 / math.sqrt(rows)
    linear = replace(
        base,
        it_fl=50,
        lr=0.01,
        lambda1=2 * standard_error,
        graph_thres=3 * standard_error,
        alpha_init=30.0,
        rho_init=300.0,
        rho_scale=pace,
        h_tol=0.0001 * variables,
        init_iter=4,
    )
    if spec.warm_start is False:
        return replace(linear, it_fl=100, lr=0.03, alpha_init=0.0, rho_init=1.0, rho_scale=pace**2)
    return linear


def _paper(spec: RunSpec, variables: int) -> Recipe:
    published = Recipe(warm_start=False, w_init=0.0, h_thres=0.25, al_every=5, update_bits=32)
    if spec.strategy in LINEAR:
        return replace(
            published,
            num_rounds=200,
            it_fl=300,
            lr=0.001,
            lambda1=0.1,
            graph_thres=0.3,
            al_mode="retry",
            rho_init=1.0,
            rho_scale=10.0,
            rho_max=1e16,
            h_tol=1e-6,
            init_iter=10,
        )
    # The paper tunes rho for each size. These lines pass through its values at d = 10 and 40.
    along = (variables - 10) / 30
    return replace(
        published,
        num_rounds=125,
        it_fl=200,
        lr=0.03,
        temperature=0.2,
        l1_graph_penalty=0.01,
        num_hidden_layers=4,
        rho_init=max(6e-3 * (1e-11 / 6e-3) ** max(along, 0), 1e-300),
        rho_scale=float(10 * 12 ** np.clip(along, 0, 3)),
        h_tol=1e-10,
        init_iter=0,
    )


def _check(recipe: Recipe, spec: RunSpec, sites: int) -> None:
    left = recipe.update_bits - math.ceil(math.log2(sites))
    if left < MIN_SITE_BITS:
        raise InputError(
            f"key 'update-bits': a sum over {sites} sites leaves each only {left} of "
            f"{recipe.update_bits} bits, and an update needs {MIN_SITE_BITS}; use 16"
        )
    if recipe.rho_init > recipe.rho_ceiling:
        raise InputError(
            f"rho would start at {recipe.rho_init:g}, above its ceiling of {recipe.rho_ceiling:g}; "
            "see keys 'rho-init', 'rho-max' and 'rho-runaway-factor'"
        )
