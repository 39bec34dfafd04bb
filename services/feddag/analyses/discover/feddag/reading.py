"""From trained parameters to a DAG, its weights, and the directions that are settled."""

import io

import numpy as np

from feddag.analyses.discover.feddag.collapse import find_collapse
from feddag.analyses.discover.feddag.design import Design
from feddag.analyses.discover.feddag.loop import Trained
from feddag.analyses.discover.feddag.queries import EdgeGains
from feddag.analyses.discover.feddag.recipe import Recipe
from feddag.analyses.discover.feddag.refit import refit
from feddag.analyses.discover.feddag.start import Beginning
from feddag.analyses.discover.feddag.structure import Coefficients, Gates
from feddag.cohort.study import Study
from feddag.errors import RunError
from feddag.graph.dag import cut_cycles, find_cycle
from feddag.graph.equivalence import cpdag

TOKEN_WEIGHT = 1e-12  # for an edge that is kept though the data give it nothing


def read_off(
    study: Study, structure: Gates | Coefficients, recipe: Recipe, trained: Trained
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights before and after thresholding."""
    design = structure.design
    raw = strengths = structure.strengths(trained.graph)
    if not design.networks:
        units = design.units[design.owners]
        coefficients = np.zeros((len(units), len(units)))
        coefficients[design.entries] = trained.graph
        coefficients *= units / units[:, None]
        raw = _edge_weights(design, coefficients)

    dag = (strengths > recipe.graph_thres) | design.required
    if cycle := find_cycle(dag):
        if not recipe.prune_cyclic:
            path = " -> ".join(study.layout.names[index] for index in cycle)
            message = f"Training left a cycle, and 'prune-cyclic' is off: {path}."
            raise _failure(study, message, raw)
        acyclic = cut_cycles((strengths + 1 + design.favoured) * dag, design.required) != 0
        study.log.notice(
            f"Training stopped ({trained.stop_reason}) with cycles left; "
            f"their {dag.sum() - acyclic.sum()} weakest edges were cut."
        )
        dag = acyclic

    weights = raw
    if dag.any() and not design.published:
        weights = (
            _paying_edges(study, design, dag, trained)
            if design.networks
            else _edge_weights(design, refit(study, design, dag, coefficients))
        )
    weights = np.where(design.required & (weights == 0), TOKEN_WEIGHT, weights * dag)
    if reason := find_collapse(study, design, weights != 0):
        raise _failure(study, reason, raw)
    return raw, weights


def _paying_edges(study: Study, design: Design, dag: np.ndarray, trained: Trained) -> np.ndarray:
    """Return the nats that each edge gains, where they exceed its price.

    A gate that is wide open has almost no gradient, and can outlast its use.
    """
    total = study.federation.sum(
        EdgeGains(design=design, edges=dag, parents=dag & ~trained.filled_in)
    )
    gains = np.zeros(dag.shape)
    # For a firm edge, the start's test on all rows at once has more power than this one.
    kept = (total["gains"] > total["prices"]) | (design.required | design.firm)[dag]
    gains[dag] = total["gains"].clip(TOKEN_WEIGHT) * kept
    return gains


def _edge_weights(design: Design, coefficients: np.ndarray) -> np.ndarray:
    """From standardised coefficients: one in the data's units, or the norm of a discrete edge's."""
    first = np.searchsorted(design.owners, np.arange(design.size))
    squares = np.add.reduceat(np.add.reduceat(np.square(coefficients), first), first, axis=1)
    scale, continuous = design.layout.scale, design.levels == 0
    in_units = coefficients[np.ix_(first, first)] * scale / scale[:, None]
    return (
        np.where(np.outer(continuous, continuous), in_units, np.sqrt(squares)) * design.candidates
    )


def _failure(study: Study, message: str, raw: np.ndarray) -> RunError:
    """An error that keeps the weights before thresholding, over all the result's variables."""
    names = [column.name for column in study.columns]
    modelled = [names.index(name) for name in study.layout.names]
    whole = np.zeros((len(names), len(names)))
    whole[np.ix_(modelled, modelled)] = raw
    file = io.BytesIO()
    np.save(file, whole)
    return RunError(message, files={"W_raw.npy": file.getvalue()})


def oriented(study: Study, design: Design, dag: np.ndarray, beginning: Beginning) -> np.ndarray:
    """Mark the settled directions.

    A network picks a direction even where the data are linear and Gaussian, and cannot tell.
    So beyond the equivalence class, only what `search` tested counts, in unchanged families.
    """
    continuous = study.layout.levels == 0
    settled = study.knowledge.settles(dag)
    if (design.published or study.spec.equal_variance) and not design.networks:
        settled |= np.outer(continuous, continuous)
    unchanged = (dag == beginning.dag).all(axis=0)
    tested = beginning.oriented & (unchanged.all() | cpdag(beginning.dag).T)
    settled |= tested & np.outer(unchanged, unchanged)
    return dag & ~cpdag(dag, settled).T
