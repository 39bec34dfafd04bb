"""Sites drawn from a random structural causal model.

`graph-seed` fixes the model: graph, functions, units and how the sites differ. `data-seed` fixes
the sample drawn from it.
"""

from dataclasses import dataclass

import numpy as np

from feddag.errors import InputError
from feddag.graph.dag import topological_order
from feddag.lab.mechanisms import NOISES, NONLINEAR, WeightLaw, level_scores, standardised
from feddag.lab.random_graphs import random_dag
from feddag.lab.simulation import (
    Simulation,
    Stream,
    as_sites,
    check_size,
    hidden_effects,
    rows_per_site,
)
from feddag.spec.data import DataKeys

# The non-IID benchmark of Gao et al. (2023): a site is linear with probability 1/2.
NONIID_FORMS = ("linear",) * 4 + ("mlp", "gp", "mim", "gp-add")
NONIID_NOISE_SDS = np.array([0.8, 1.0])
LABELS = (("no", "yes"), ("no", "yes"), ("a", "b", "c"), ("a", "b", "c", "d"))  # half are binary


@dataclass(frozen=True, eq=False)
class _Model:
    """What all sites have in common."""

    spec: DataKeys
    dag: np.ndarray
    level_counts: np.ndarray  # 0 for a continuous variable
    noise_sds: np.ndarray


@dataclass(frozen=True)
class _Population:
    """Sites that share their mechanisms."""

    sites: tuple[int, ...]
    form: str
    noise_factor: float = 1.0


def simulate(spec: DataKeys) -> Simulation:
    """Draw the sites and the true graph that `spec` describes."""
    size, seed = spec.num_nodes, spec.graph_seed
    check_size(spec, size + spec.hidden_nodes)
    levels = _levels(spec)
    spread = Stream.NOISE_SPREAD.rng(seed).uniform(-1, 1, size)
    model = _Model(
        spec,
        dag=random_dag(spec.graph_type, size, spec.graph_degree, Stream.GRAPH.rng(seed)),
        level_counts=np.array([len(labels) for labels in levels]),
        noise_sds=spec.noise_scale * (1 + spec.noise_spread) ** spread,
    )
    with np.errstate(over="ignore", invalid="ignore"):  # refused below, in plain words
        draws = [_draw(model, population) for population in _populations(spec)]
    rows = np.concatenate([rows for rows, _ in draws])
    coefficients = draws[0][1] if len(draws) == 1 else np.zeros((size, size))

    if spec.site_shift:
        offsets = Stream.SHIFTS.rng(seed).normal(0, spec.site_shift, (spec.num_clients, size))
        offsets *= rows.std(axis=0) * (model.level_counts == 0)
        rows += np.repeat(offsets, rows_per_site(spec), axis=0)
    if not np.isfinite(rows).all():
        raise InputError("the simulated values overflow: lower 'w-max' or set units=iscm")
    variables = [f"x{node}" for node in range(size)]
    return as_sites(spec, rows, variables, levels, model.dag, coefficients)


def _levels(spec: DataKeys) -> list[tuple[str, ...]]:
    rng = Stream.KINDS.rng(spec.graph_seed)
    discrete = rng.permutation(spec.num_nodes) < round(spec.discrete_share * spec.num_nodes)
    return [LABELS[rng.integers(len(LABELS))] if chosen else () for chosen in discrete]


def _populations(spec: DataKeys) -> list[_Population]:
    sites = range(spec.num_clients)
    if spec.noniid:
        return [_noniid_site(spec, site) for site in sites]
    if spec.per_client_w:
        return [_Population((site,), spec.mechanism) for site in sites]
    return [_Population(tuple(sites), spec.mechanism)]


def _noniid_site(spec: DataKeys, site: int) -> _Population:
    rng = Stream.SITE_TRAITS.rng(spec.graph_seed, site)
    form = str(rng.choice(NONIID_FORMS))
    if spec.dirichlet_alpha is None:
        return _Population((site,), form, rng.choice(NONIID_NOISE_SDS))
    # A small alpha puts each site at one noise level; a large one puts all near the middle.
    blend = rng.dirichlet(np.full(len(NONIID_NOISE_SDS), spec.dirichlet_alpha))
    return _Population((site,), form, blend @ NONIID_NOISE_SDS)


def _draw(model: _Model, population: _Population) -> tuple[np.ndarray, np.ndarray]:
    """Return the population's rows, and the coefficients of its linear edges."""
    spec, first = model.spec, population.sites[0]
    sizes = np.array(rows_per_site(spec))[list(population.sites)]
    law = WeightLaw(spec.w_min, spec.w_max, Stream.MECHANISMS.rng(spec.graph_seed, first))
    noise = Stream.NOISE.rng(spec.data_seed, first)
    prevalence = Stream.SHIFTS.rng(spec.graph_seed, first + 1)

    rows = np.empty((sizes.sum(), spec.num_nodes), order="F")
    coefficients, acting = np.zeros(model.dag.shape), hidden_effects(spec)
    hidden = Stream.HIDDEN_VALUES.rng(spec.data_seed, first).normal(size=(len(rows), len(acting)))
    for node in topological_order(model.dag):
        parents = np.flatnonzero(model.dag[:, node])
        if count := model.level_counts[node]:
            logits = np.repeat(prevalence.normal(0, spec.site_shift, (len(sizes), count)), sizes, 0)
            for parent in parents:
                effect = _effect(rows[:, parent], model.level_counts[parent], law)
                logits += np.outer(effect, level_scores(count, law.rng))
            logits[:, -1] += hidden @ acting[:, node]
            # The largest logit under Gumbel noise is a draw from the softmax.
            rows[:, node] = (logits + noise.gumbel(size=logits.shape)).argmax(axis=1)
            continue

        sd = model.noise_sds[node] * population.noise_factor
        column = sd * NOISES[spec.noise_type](noise, len(rows)) + hidden @ acting[:, node]
        numeric = parents[model.level_counts[parents] == 0]
        for parent in parents[model.level_counts[parents] > 0]:
            column += _effect(rows[:, parent], model.level_counts[parent], law)
        if population.form == "linear":
            coefficients[numeric, node] = law.draw(len(numeric))
            column += rows[:, numeric] @ coefficients[numeric, node]
        elif len(numeric):
            column += NONLINEAR[population.form](rows[:, numeric], law)
        if spec.units == "iscm":
            coefficients[:, node] /= column.std() or 1
            column = standardised(column)
        rows[:, node] = column
    return np.ascontiguousarray(rows), coefficients


def _effect(parent: np.ndarray, levels: int, law: WeightLaw) -> np.ndarray:
    """A parent's term on an edge with a discrete end: its SD is one weight, whatever the units."""
    values = level_scores(levels, law.rng)[parent.astype(int)] if levels else parent
    return law.draw(1) * standardised(values)
