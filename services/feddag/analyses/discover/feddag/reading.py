"""From trained parameters to a DAG."""

import io
from dataclasses import replace

import numpy as np

from feddag.analyses.discover.confidence.proposal import Proposal
from feddag.analyses.discover.feddag.collapse import find_collapse
from feddag.analyses.discover.feddag.design import Design
from feddag.analyses.discover.feddag.loop import Trained
from feddag.analyses.discover.feddag.queries import EdgeGains
from feddag.analyses.discover.feddag.recipe import Recipe
from feddag.analyses.discover.feddag.start import Beginning
from feddag.analyses.discover.feddag.structure import Coefficients, Gates
from feddag.analyses.discover.search.directions import leads_by
from feddag.analyses.discover.search.noise import EqualVariance
from feddag.analyses.discover.search.proposals import propose
from feddag.analyses.discover.search.screen import Screen
from feddag.cohort.study import Study
from feddag.errors import Collapsed, CycleLeft
from feddag.graph.dag import cut_cycles, find_cycle
from feddag.graph.equivalence import cpdag
from feddag.models.families import MAX_PARENTS, eliminate, from_matrix, to_matrix
from feddag.models.gram_score import GramScore
from feddag.models.priors import REFIT_PRICE


def read_off(
    study: Study, structure: Gates | Coefficients, recipe: Recipe, trained: Trained, screen: Screen
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the weights before thresholding, the DAG, and what networks gain by each edge."""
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
            raise CycleLeft(message, _worth_keeping(study, raw))
        acyclic = cut_cycles((strengths + 1 + design.favoured) * dag, design.required) != 0
        study.log.notice(
            f"Training stopped ({trained.stop_reason}) with cycles left; "
            f"their {dag.sum() - acyclic.sum()} weakest edges were cut."
        )
        dag = acyclic

    gains = np.zeros(dag.shape)
    if dag.any() and not design.published:
        if design.networks:
            dag, gains = _paying_edges(study, design, dag, trained)
        else:
            dag = _paying_lines(screen.graphs.lines, design, dag)
    if reason := find_collapse(study, design, dag):
        raise Collapsed(reason, _worth_keeping(study, raw))
    return raw, dag, gains


def _paying_edges(
    study: Study, design: Design, dag: np.ndarray, trained: Trained
) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges that gain more than their price, and the gains in 2 log likelihood.

    A gate that is wide open has almost no gradient, and can outlast its use.
    """
    total = study.federation.sum(
        EdgeGains(design=design, edges=dag, parents=dag & ~trained.filled_in)
    )
    kept, gains = dag.copy(), np.zeros(dag.shape)
    # For a firm edge, the start's test on all rows at once has more power than this one.
    kept[dag] = (total["gains"] > total["prices"]) | (design.required | design.firm)[dag]
    gains[dag] = 2 * study.consortium.rows * total["gains"].clip(0)
    return kept, gains


def _paying_lines(lines: GramScore, design: Design, dag: np.ndarray) -> np.ndarray:
    """The edges that pooled least squares bears out, free of the penalties' shrinkage."""
    score = lines.changed(edge_price=0.0, column_price=REFIT_PRICE * lines.scorer.column_price)
    families = zip(enumerate(from_matrix(dag)), from_matrix(design.required), strict=True)
    return to_matrix(
        [
            family[1]
            if len(family[1]) > MAX_PARENTS
            else eliminate(score.scores, family, needed)[1]
            for family, needed in families
        ]
    )


def _edge_weights(design: Design, coefficients: np.ndarray) -> np.ndarray:
    """From standardised coefficients: one in the data's units, or the norm of a discrete edge's."""
    first = np.searchsorted(design.owners, np.arange(design.size))
    squares = np.add.reduceat(np.add.reduceat(np.square(coefficients), first), first, axis=1)
    scale, continuous = design.layout.scale, design.levels == 0
    in_units = coefficients[np.ix_(first, first)] * scale / scale[:, None]
    return (
        np.where(np.outer(continuous, continuous), in_units, np.sqrt(squares)) * design.candidates
    )


def _worth_keeping(study: Study, raw: np.ndarray) -> dict[str, bytes]:
    """Of a failed run: the weights before thresholding, over all the result's variables."""
    names = [column.name for column in study.columns]
    modelled = [names.index(name) for name in study.layout.names]
    whole = np.zeros((len(names), len(names)))
    whole[np.ix_(modelled, modelled)] = raw
    file = io.BytesIO()
    np.save(file, whole)
    return {"W_raw.npy": file.getvalue()}


def proposal(
    design: Design, dag: np.ndarray, gains: np.ndarray, beginning: Beginning, screen: Screen
) -> Proposal:
    """A network picks a direction even where the data cannot tell, so its choice is no lead."""
    graphs = screen.graphs
    found = propose(graphs, dag, beginning.proposal)
    found = replace(found, gains=np.maximum(found.gains, gains))
    if graphs.study.spec.equal_variance:
        numbers = design.levels == 0
        open_ = cpdag(dag).T & np.outer(numbers, numbers)
        leads = leads_by(EqualVariance(graphs, from_matrix(dag)).scores, dag, open_)
        return replace(found, leads=leads, equal_variance=True)
    return found
