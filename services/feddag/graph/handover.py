"""Handing a graph to bnlearn, for parameter learning and inference."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from feddag.graph.export import NamedGraph


@contextmanager
def quiet_bnlearn() -> Iterator[ModuleType]:
    """Lend the bnlearn module without its progress lines.

    Importing it switches off all of Python's warnings, so their filters are put back afterwards.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import bnlearn

        logger = logging.getLogger("bnlearn")
        level = logger.level
        logger.setLevel(logging.ERROR)
        try:
            yield bnlearn
        finally:
            logger.setLevel(level)


def to_bnlearn(result: NamedGraph) -> dict[str, Any]:
    """Return the model that `bnlearn.parameter_learning.fit` takes, with no parameters yet.

    An unoriented edge keeps the direction in which it is stored.
    """
    with quiet_bnlearn() as bnlearn:
        from pgmpy.models import DiscreteBayesianNetwork

        # Given a list of edges, bnlearn would invent placeholder probability tables.
        network = DiscreteBayesianNetwork()
        network.add_nodes_from(result.variables)
        network.add_edges_from((edge.cause, edge.effect) for edge in result.edges)
        return bnlearn.make_DAG(network)
