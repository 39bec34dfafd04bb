"""The likelihoods that a variable can have. Each module of this package adds its own."""

from importlib import import_module
from pkgutil import iter_modules

from feddag.models.likelihoods.base import Column, Likelihood

LIKELIHOODS: dict[str, Likelihood] = {
    likelihood.name: likelihood
    for module in iter_modules(__path__, f"{__name__}.")
    for likelihood in getattr(import_module(module.name), "PROVIDES", ())
}


def likelihood_for(column: Column) -> str:
    suited = (likelihood for likelihood in LIKELIHOODS.values() if likelihood.suits(column))
    return max(suited, key=lambda likelihood: likelihood.precedence).name
