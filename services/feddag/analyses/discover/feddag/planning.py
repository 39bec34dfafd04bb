"""From the recipe and the start to what is trained, and its first parameters."""

import numpy as np
from pydantic import ValidationError

from feddag.analyses.discover.feddag.design import MAX_PARAMETERS, Design, Networks
from feddag.analyses.discover.feddag.recipe import Recipe
from feddag.analyses.discover.feddag.start import Beginning
from feddag.cohort.study import Study
from feddag.errors import InputError
from feddag.spec.keys import LINEAR

START_LOGIT = 2.0  # an edge of the start is open seven times in eight
# A network that is still learning a steep line comes to lean on any correlated column that it sees.
SETTLED_LOGIT = -4.0


def make_design(study: Study, recipe: Recipe, beginning: Beginning) -> Design:
    spec, layout, knowledge = study.spec, study.layout, study.knowledge
    published, linear = spec.preset == "paper", spec.strategy in LINEAR
    networks = Networks(
        shared=spec.strategy == "AS_FedDAG",
        hidden_size=recipe.hidden_size,
        hidden_layers=recipe.num_hidden_layers,
        temperature=recipe.temperature,
        gumbel=recipe.gumbel,
    )
    candidates = (beginning.candidates & ~knowledge.forbidden) | knowledge.required
    try:
        return Design(
            layout=layout,
            candidates=candidates,
            required=knowledge.required,
            favoured=beginning.dag,
            # Straight lines, like tables of levels, fit a pair equally well in both directions.
            firm=beginning.dag & ~(beginning.curved & (layout.levels == 0)),
            networks=None if linear else networks,
            published=published,
            units=_units(study, beginning),
            # Without a start, only the columns' units say anything about a linear order.
            squared_error=published or spec.equal_variance or (linear and not recipe.warm_start),
            sparsity=recipe.lambda1 if linear else recipe.l1_graph_penalty,
            acyclicity=recipe.acyclicity,
            seed=recipe.model_seed,
        )
    except ValidationError:
        raise InputError(
            f"{spec.strategy} would need more than {MAX_PARAMETERS:,} parameters at each site; "
            "use the warm start, smaller networks or fewer columns"
        ) from None


def _units(study: Study, beginning: Beginning) -> np.ndarray:
    """The linear strategy's unit of each variable, in standard deviations."""
    layout, continuous = study.layout, study.layout.levels == 0
    if study.spec.preset == "paper":
        return 1 / layout.scale
    noise = np.where(continuous, beginning.noise.clip(1e-3, 1), 1)
    if study.spec.equal_variance and continuous.any():
        # One unit for all columns keeps their ratios; the least noise makes it free of the scale.
        return np.where(continuous, (noise * layout.scale)[continuous].min() / layout.scale, 1)
    return noise


def first_parameters(
    study: Study, design: Design, recipe: Recipe, beginning: Beginning
) -> np.ndarray:
    parameters = design.fresh_parameters(np.random.default_rng([design.seed]))
    graph, chosen = parameters[: design.graph_size], beginning.dag[design.edges]
    if design.networks:
        settled = np.take(design.firm.any(axis=0), design.edges[1])
        graph[:] = np.where(chosen, START_LOGIT, recipe.w_init + SETTLED_LOGIT * settled)
    else:
        causes, effects = design.edges
        numeric = (design.levels[causes] == 0) & (design.levels[effects] == 0)
        coefficients = beginning.coefficients[design.edges]
        graph[:] = coefficients * (chosen & numeric) * design.units[causes] / design.units[effects]
    return parameters
