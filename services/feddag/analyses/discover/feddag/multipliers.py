"""The augmented Lagrangian's outer step: what rho and alpha become, given h."""

import math
from dataclasses import dataclass, replace

from feddag.analyses.discover.feddag.recipe import Recipe


@dataclass(frozen=True)
class Multipliers:
    rho: float
    alpha: float
    last_h: float = math.inf
    """h after the last subproblem that was accepted."""
    retries: int = 0
    """Above 0, the last subproblem was rejected, and is to be solved again."""
    failures: int = 0
    """Subproblems in a row in which h fell too little, with rho at its ceiling."""

    def after(self, h: float, recipe: Recipe) -> "Multipliers":
        """Algorithm 1 of Gao et al. (2023), or with `retry` the inner loop of NOTEARS."""
        fell = h <= recipe.h_thres * self.last_h
        raised = min(self.rho * recipe.rho_scale, recipe.rho_ceiling)
        stuck = not fell and self.rho >= recipe.rho_ceiling
        retrying = recipe.al_mode == "retry"
        if retrying and not fell and not stuck and self.retries < recipe.max_retries:
            return replace(self, rho=raised, retries=self.retries + 1)
        return Multipliers(
            rho=self.rho if fell or (retrying and self.retries) else raised,
            alpha=self.alpha + self.rho * h,
            last_h=h,
            failures=self.failures + 1 if stuck else 0,
        )

    def exhausted(self, recipe: Recipe) -> bool:
        return self.failures >= (recipe.stuck_patience if recipe.al_mode == "retry" else 1)
