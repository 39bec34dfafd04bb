"""The coordinator half: FedAvg inside an augmented Lagrangian (Gao et al. 2023)."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.feddag.multipliers import Multipliers
from feddag.analyses.discover.feddag.queries import LocalSteps
from feddag.analyses.discover.feddag.recipe import Recipe
from feddag.analyses.discover.feddag.requests import Checkpoint, selection_size
from feddag.analyses.discover.feddag.structure import Structure
from feddag.cohort.study import Study
from feddag.errors import RunError
from feddag.graph.dag import is_dag
from feddag.names import listing

MAX_OVERFLOWS = 5
RATE_CUT = 4  # each overflow divides the learning rate by this

# The default preset's schedule, chosen on simulations with seeds under 1000.
NETWORK_RATE_SHARE = 0.125
NETWORK_MOMENTUM = 0.6  # on the averaged updates of shared networks (Hsu et al. 2019)
STRICT_AFTER = 0.6  # of the rounds. An edge that is priced early shuts before it has been learned.
LINEAR_RATE_FALL = 30  # over all rounds: Adam's jitter must end up below the threshold
QUIET_ROUNDS = 2


@dataclass(frozen=True)
class Trained:
    graph: np.ndarray
    """The graph's parameters."""
    stop_reason: str
    filled_in: np.ndarray
    """The variables whose parents' gaps count as means, since too few rows have no gap."""


def train(study: Study, structure: Structure, recipe: Recipe, parameters: np.ndarray) -> Trained:
    """Minimise the sites' summed loss subject to h = 0, from `parameters`."""
    rounds = Rounds(study, structure, recipe)
    graph_size = structure.design.graph_size
    multipliers = Multipliers(recipe.rho_init, recipe.alpha_init)
    kept, overflows, solving = parameters, 0, 0
    checkpoint: Checkpoint = "begin"
    stop_reason = "round-limit"
    for number in range(recipe.num_rounds):
        caution = RATE_CUT**-overflows
        parameters, h = rounds.run(number, parameters, multipliers, checkpoint, caution)
        if not math.isfinite(h):
            overflows += 1
            _report_overflow(study, overflows, last_round=number + 1 == recipe.num_rounds)
            parameters, checkpoint, solving = kept, "restore", 0
            continue
        checkpoint = "none"
        solving += number + 1 >= recipe.init_iter
        if solving < recipe.al_every:
            continue
        if h <= recipe.h_tol and rounds.is_settled():
            stop_reason = "converged"
            break
        multipliers, solving = multipliers.after(h, recipe), 0
        if multipliers.exhausted(recipe):
            stop_reason = "rho-limit"
            break
        if multipliers.retries:
            parameters, checkpoint = kept, "restore"
        else:
            kept, checkpoint = parameters, "keep"
    return Trained(parameters[:graph_size], stop_reason, rounds.filled_in)


def _report_overflow(study: Study, overflows: int, last_round: bool) -> None:
    if overflows > MAX_OVERFLOWS or last_round:
        raise RunError(
            f"Training diverged: the loss, its gradient or h overflowed in {overflows} rounds, "
            "though each was rolled back and the learning rate cut. Lower 'lr', 'rho-init' or "
            "'rho-scale'; with preset=paper, rescale the columns or use the default preset."
        )
    study.log.notice("Training overflowed. It was rolled back, and went on at a lower rate.")


class Rounds:
    """One exchange with the sites at a time."""

    def __init__(self, study: Study, structure: Structure, recipe: Recipe) -> None:
        self._study, self._structure, self._recipe = study, structure, recipe
        self._design = structure.design
        self._rows = {site.name: site.rows for site in study.federation.describe()}
        self._velocity = np.zeros(len(self._design.sent))
        self._graphs: deque[np.ndarray] = deque(maxlen=QUIET_ROUNDS + 1)
        self.filled_in = np.zeros(self._design.size, bool)

    def run(
        self,
        number: int,
        parameters: np.ndarray,
        multipliers: Multipliers,
        checkpoint: Checkpoint,
        caution: float,
    ) -> tuple[np.ndarray, float]:
        """Return the averaged parameters and their h, which is infinite after an overflow."""
        study, design = self._study, self._design
        selected = self._select(number)
        rows = [self._rows[name] for name in selected]
        graph_rate, network_rate = self._rates(number)
        query = LocalSteps(
            design=design,
            shared=parameters[design.sent],
            parents=self._edges(parameters) & ~self.filled_in,
            number=number,
            checkpoint=checkpoint,
            rho=multipliers.rho,
            alpha=multipliers.alpha,
            steps=self._recipe.steps,
            graph_rate=graph_rate * caution,
            network_rate=network_rate * caution,
            strictness=min(number / (STRICT_AFTER * self._recipe.num_rounds), 1) ** 2,
            selected=selected,
            selected_rows=sum(rows),
            largest_share=max(rows) / sum(rows),
            bits=self._recipe.update_bits,
            device=study.spec.device,
        )
        total = study.federation.sum(query)
        parameters = parameters.copy()
        if self._is_informed(total["informed"], bool(total["diverged"][0]), len(selected)):
            with np.errstate(over="ignore"):
                change = total["update"] * query.quantiser(study.consortium)[1]
                parameters[design.sent] += self._with_momentum(change, checkpoint)
        h = self._structure.h(parameters[: design.graph_size])
        if total["diverged"][0] or not math.isfinite(h):
            study.log.report(rho=multipliers.rho, alpha=multipliers.alpha)
            return parameters, math.inf
        self._graphs.append(self._edges(parameters))
        study.log.report(
            h=h,
            rho=multipliers.rho,
            alpha=multipliers.alpha,
            loss=float(total["loss"][0]),
            edges=int(self._graphs[-1].sum()),
        )
        return parameters, h

    def is_settled(self) -> bool:
        """A small h is enough for the paper. It can hide long cycles, and edges still to move."""
        if self._design.published:
            return True
        quiet = all((graph == self._graphs[-1]).all() for graph in self._graphs)
        still = quiet or not self._design.networks  # coefficients near the threshold never rest
        return still and is_dag(self._graphs[-1])

    def _edges(self, parameters: np.ndarray) -> np.ndarray:
        strengths = self._structure.strengths(parameters[: self._design.graph_size])
        return (strengths > self._recipe.graph_thres) | self._design.required

    def _select(self, number: int) -> tuple[str, ...]:
        spec, names = self._study.spec, sorted(self._rows)
        drawn = np.random.default_rng([spec.seed, number]).permutation(len(names))
        size = selection_size(spec.fraction_train, self._study.consortium)
        return tuple(names[index] for index in sorted(drawn[:size]))

    def _rates(self, number: int) -> tuple[float, float]:
        """The learning rates of the graph and of the networks."""
        rate = self._recipe.lr
        if self._design.published:
            return rate, rate
        if self._design.networks:
            return rate, rate * NETWORK_RATE_SHARE
        return rate / LINEAR_RATE_FALL ** (number / self._recipe.num_rounds), rate

    def _with_momentum(self, change: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
        design = self._design
        momentum = NETWORK_MOMENTUM * (design.sent >= design.graph_size) * (not design.published)
        self._velocity = change + momentum * self._velocity * (checkpoint != "restore")
        return change + momentum * self._velocity

    def _is_informed(self, votes: np.ndarray, diverged: bool, selected: int) -> bool:
        """Tell whether enough sites had rows for each family. A round is not used otherwise."""
        consortium = self._study.consortium
        if diverged or not len(votes) or selected < len(consortium.sites):
            return not diverged
        thin = (votes < consortium.floors.min_partners) & ~self.filled_in
        self.filled_in |= thin
        if thin.any():
            names = (self._design.layout.names[index] for index in np.flatnonzero(thin))
            self._study.log.notice(
                f"Too few sites hold {listing(names)} together with all its parents, so the "
                "parents' missing values were filled with means. That can add false edges into it."
            )
        return not thin.any()
