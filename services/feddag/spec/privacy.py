"""Keys for the noise that hides patients."""

from feddag.spec.keys import Keys, key

WEAK_EPSILON = 20.0  # beyond this the noise is no protection, so the sites' other rules stay on


class PrivacyKeys(Keys):
    exact: bool = key(
        False, "Add no privacy noise. Each real site's policy must have `allow-exact`."
    )
    epsilon: float | None = key(
        None,
        "Patient-level differential privacy, for `search` and `AS_FedDAG_linear`.",
        ge=1e-3,
        le=1e6,
    )
    delta: float = key(1e-6, "With `epsilon`: keep it below 1 / patients.", ge=1e-30, le=0.01)

    @property
    def is_protected(self) -> bool:
        """Whether the noise is strong enough to stand in for a site's memory of earlier runs."""
        return self.epsilon is not None and self.epsilon <= WEAK_EPSILON
