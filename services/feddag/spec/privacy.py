"""Keys for differential privacy."""

from typing import TYPE_CHECKING

from feddag.spec.keys import LINEAR, SEARCH, Keys, key

if TYPE_CHECKING:
    from feddag.spec.run import RunSpec

WEAK_EPSILON = 20.0  # beyond this the noise is no protection, so the sites' other rules stay on


class PrivacyKeys(Keys):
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


def check_privacy(spec: "RunSpec") -> None:
    """Raise `ValueError` for a key that the guarantee would not cover."""
    if spec.epsilon is None:
        if "delta" in spec.model_fields_set:
            raise ValueError("key 'delta' needs 'epsilon'")
        return
    if spec.strategy not in SEARCH + LINEAR:
        raise ValueError(
            f"key 'epsilon': {spec.strategy} has no privacy guarantee here; "
            "use strategy search or AS_FedDAG_linear"
        )
    clashes = {
        "form=nonlinear: only straight-line moments are released": spec.form == "nonlinear",
        "mechanisms=per-site: only pooled moments are released": spec.mechanisms == "per-site",
        "'stability': resamples would spend more budget": spec.stability > 0,
        "'fraction-train': all sites must add their noise": spec.fraction_train < 1,
        "secure-aggregation=false: one site's noise is too little": not spec.secure_aggregation,
    }
    for clash in filter(clashes.get, clashes):
        raise ValueError(f"key 'epsilon' does not go with {clash}")
    if spec.lags and not spec.subject_column:
        raise ValueError("keys 'epsilon' and 'lags' need 'subject-column', to say who is protected")
    if spec.lags and spec.time_column and not spec.time_step:
        raise ValueError("keys 'epsilon' and 'lags' need 'time-step': rows may not decide it")
