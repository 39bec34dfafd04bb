"""A site's values as the normal scores of their ranks, also where some are censored."""

import numpy as np

from feddag.cohort.cleaning import events_seen
from feddag.cohort.layout import Layout
from feddag.federation.interface import SiteData


def site_ranks(site: SiteData, layout: Layout, variable: int) -> np.ndarray:
    known: dict[int, np.ndarray] = site.remember("ranks", layout.names, dict)
    if variable not in known:
        (scores,) = layout.each_column(site, [variable])
        held, described = ~np.isnan(scores), layout.variables[variable]
        if described.event:
            scores[held] = hazard_scores(scores[held], events_seen(site, described)[held])
        else:
            scores[held] = normal_scores(scores[held])
        known[variable] = scores.astype(np.float32)
    return known[variable]


def normal_scores(values: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri

    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(ndtri((np.cumsum(counts) - counts / 2) / max(len(place), 1))[place])


def hazard_scores(times: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Normal scores of the Kaplan-Meier curve, high for an early event.

    A censored time gets the mean score of those who outlive it, which is all that is known of it.
    """
    from scipy.special import ndtri

    _, place, counts = np.unique(times, return_inverse=True, return_counts=True)
    events, at_risk = np.bincount(place, seen), len(times) - np.cumsum(counts) + counts
    surviving = np.append(1, np.cumprod(1 - events / (at_risk + 1)))
    # The integral of the normal scores up to each share is minus the density there.
    density = np.exp(-(ndtri(surviving) ** 2) / 2) / np.sqrt(2 * np.pi)
    at_event = np.diff(density) / np.maximum(-np.diff(surviving), 1e-300)
    return np.where(seen, at_event[place], (-density / surviving)[1:][place])
