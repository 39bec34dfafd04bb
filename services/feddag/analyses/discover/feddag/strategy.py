"""`AS_FedDAG_linear`, `GS_FedDAG` and `AS_FedDAG`: start, train, and read off the graph."""

import numpy as np
import torch

from feddag.analyses.discover.confidence.verdict import judge
from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.feddag.loop import Trained, train
from feddag.analyses.discover.feddag.planning import first_parameters, make_design
from feddag.analyses.discover.feddag.reading import proposal, read_off
from feddag.analyses.discover.feddag.recipe import resolve, spec_keys
from feddag.analyses.discover.feddag.start import Beginning
from feddag.analyses.discover.feddag.structure import Coefficients, Gates
from feddag.analyses.discover.search.screen import unsearched
from feddag.analyses.discover.weights import weigh
from feddag.cohort.study import Study
from feddag.models.families import from_matrix

ASSUMPTIONS = {
    "AS_FedDAG_linear": "Effects are linear, and the same at every site.",
    "AS_FedDAG": "Each variable is a function of its causes, the same at every site, plus noise.",
    "GS_FedDAG": "Each variable is a function of its causes plus noise. The causes are the same "
    "at every site; the functions may differ.",
}
EQUAL_VARIANCE = "All noise has one variance in the data's own units, so the graph depends on them."
GAPS = (
    "A variable is fitted on the rows that hold it and its causes. Whether a cell is missing "
    "must not depend on that variable's own noise."
)


def fit(study: Study, beginning: Beginning | None = None) -> Estimate:
    """Learn the graph, from `beginning` if one is given."""
    spec, size = study.spec, len(study.layout.variables)
    recipe = resolve(spec, size, study.consortium)
    if recipe.steps < recipe.it_fl:
        study.log.notice(f"'it-fl-cap' cut the local steps from {recipe.it_fl} to {recipe.steps}.")
    if beginning is None:
        warm = recipe.warm_start
        beginning = Beginning.from_search(study) if warm else Beginning.from_nothing(study)
    design = make_design(study, recipe, beginning)
    structure = Gates(design) if design.networks else Coefficients(design)
    trained = Trained(np.zeros(design.graph_size), "no-candidates", np.zeros(size, bool))
    threads = torch.get_num_threads()  # sites in this process set it to 1
    try:
        if design.candidates.any():
            parameters = first_parameters(study, design, recipe, beginning)
            trained = train(study, structure, recipe, parameters)
        screen = beginning.screen or unsearched(study, curves=design.networks is not None)
        raw, dag, gains = read_off(study, structure, recipe, trained, screen)
    finally:
        torch.set_num_threads(threads)

    start = beginning.dag
    verdict = judge(proposal(design, dag, gains, beginning, screen), as_it_is=design.published)
    return Estimate(
        effects=weigh(screen.graphs.pooled, screen.values, from_matrix(verdict.dag), gains),
        verdict=verdict,
        stop_reason=trained.stop_reason,
        raw_weights=raw,
        model={
            "form": "nonlinear" if design.networks else "linear",
            "mechanisms": "per-site" if spec.strategy == "GS_FedDAG" else "shared",
            "edges_added": int((dag & ~start & ~start.T).sum()),
            "edges_dropped": int((start & ~dag & ~dag.T).sum()),
            "edges_reversed": int((start & dag.T).sum()),
        },
        resolved=spec_keys(recipe, spec.strategy),
        assumptions=(
            *verdict.assumptions,
            ASSUMPTIONS[spec.strategy],
            *[EQUAL_VARIANCE] * (design.published or spec.equal_variance),
            *[GAPS] * bool((study.layout.observed < 1).any()),
        ),
    )
