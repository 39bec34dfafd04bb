"""The privacy that a site has spent. It is written before a release, and never given back."""

import math
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from feddag.cohort.private.noise import epsilon_of, rho_of
from feddag.errors import Refusal
from feddag.site.policy import Policy
from feddag.site.storage import Stored, locked
from feddag.spec.privacy import WEAK_EPSILON

ROUNDING = 1 + 1e-9  # a run's parts add up to its whole, but for the last bits


class Charge(BaseModel):
    time: datetime
    run: str
    key: str
    """The site's public key for the run. A hub can reuse a run's name, but never this."""
    request: str
    rho: float


class Charges(Stored):
    charges: list[Charge]


class Ledger:
    def __init__(self, site_folder: Path) -> None:
        self._file = site_folder / "ledger" / "ledger.json"
        self._lock = site_folder / "ledger" / "lock"

    def spent(self, delta: float) -> float:
        """The epsilon of all releases together."""
        return epsilon_of(sum(charge.rho for charge in self._read().charges), delta)

    def rho_after(self, key: str, rho: float) -> float:
        """That of all releases together, once the run with this key has spent the whole `rho`."""
        return rho + sum(charge.rho for charge in self._read().charges if charge.key != key)

    def charge(self, policy: Policy, run: str, key: str, request: str, rho: float) -> None:
        """Pay for one request. One that was paid for, and cut short by a crash, is free."""
        with locked(self._lock):
            ledger = self._read()
            if any((charge.key, charge.request) == (key, request) for charge in ledger.charges):
                return
            check_budget(policy, sum(charge.rho for charge in ledger.charges) + rho)
            now = datetime.now(UTC)
            ledger.charges.append(Charge(time=now, run=run, key=key, request=request, rho=rho))
            ledger.save(self._file)

    def _read(self) -> Charges:
        try:
            return Charges.load(self._file)
        except FileNotFoundError:
            return Charges(charges=[])
        except (OSError, ValidationError):
            raise Refusal("ledger", f"{self._file} cannot be read; restore it") from None


def allowances(policy: Policy, rho: float) -> int:
    """How many times over `rho` needs the largest epsilon that still protects a patient."""
    return math.ceil(rho / (rho_of(WEAK_EPSILON, policy.budget_delta) * ROUNDING))


def check_budget(policy: Policy, rho: float) -> None:
    budget, delta = policy.epsilon_budget, policy.budget_delta
    if budget is not None and rho > rho_of(budget, delta) * ROUNDING:
        total = epsilon_of(rho, delta)
        raise Refusal("epsilon-budget", f"all runs would come to {total:.3g}, above {budget:g}")
