"""How close an estimated graph is to the true one."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from feddag.graph.dag import is_dag, reachable
from feddag.graph.equivalence import cpdag


class Metrics(BaseModel):
    """A reversed edge is one mistake in `shd`, and a false edge in the directed rates."""

    model_config = ConfigDict(frozen=True)

    shd: int = Field(title="SHD", description="Missing, extra and reversed edges")
    class_shd: int = Field(title="Class SHD", description="SHD between the equivalence classes")
    tpr: float = Field(title="TPR", description="Share of true edges found")
    fdr: float = Field(title="FDR", description="Share of found edges that are false or reversed")
    fpr: float = Field(title="FPR", description="False or reversed edges per unconnected pair")
    precision: float = Field(title="Precision", description="Share of found edges that are true")
    f1: float = Field(title="F1", description="Harmonic mean of precision and TPR")
    g_score: float = Field(title="G-score", description="Right less wrong edges, per true edge")
    is_dag: bool = Field(title="Is a DAG", description="Whether the estimate has no cycle")
    skeleton_f1: float = Field(title="Skeleton F1", description="F1 with directions ignored")
    false_adjacency_rate: float = Field(
        title="False adjacencies", description="Share of found edges that join unconnected pairs"
    )
    edges: int = Field(title="Edges found", description="Edges in the estimate")
    true_edges: int = Field(title="True edges", description="Edges in the true graph")
    wrong_causes: float | None = Field(
        None, title="Wrong causes", description="Share of claimed causes that are no ancestor"
    )
    reversed_arrows: float | None = Field(
        None, title="Reversed", description="Share of oriented edges that lead to an ancestor"
    )


def score_graph(estimate: np.ndarray, truth: np.ndarray) -> Metrics:
    """Compare the non-zero entries of two matrices. A share of nothing is 0."""
    found, true = np.asarray(estimate) != 0, np.asarray(truth) != 0
    if found.shape != true.shape:
        raise ValueError(f"cannot compare graphs of shapes {found.shape} and {true.shape}")
    edges, true_edges, right = int(found.sum()), int(true.sum()), int((found & true).sum())
    wrong = edges - right
    found_pairs, true_pairs = _pairs(found), _pairs(true)
    adjacencies, true_adjacencies = int(found_pairs.sum()), int(true_pairs.sum())
    common = int((found_pairs & true_pairs).sum())
    unconnected = len(true) * (len(true) - 1) // 2 - true_adjacencies
    return Metrics(
        shd=_distance(found, true),
        class_shd=_distance(_class_of(found), _class_of(true)),
        tpr=right / max(true_edges, 1),
        fdr=wrong / max(edges, 1),
        fpr=wrong / max(unconnected, 1),
        precision=right / max(edges, 1),
        f1=2 * right / max(edges + true_edges, 1),
        g_score=max(right - wrong, 0) / max(true_edges, 1),
        is_dag=is_dag(found),
        skeleton_f1=2 * common / max(adjacencies + true_adjacencies, 1),
        false_adjacency_rate=(adjacencies - common) / max(adjacencies, 1),
        edges=edges,
        true_edges=true_edges,
    )


def score_claims(oriented: np.ndarray, causes: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The metrics that allow for hidden causes: only the true graph's paths count."""
    paths = reachable(truth)
    return {
        "wrong_causes": float((causes & ~paths).sum() / max(causes.sum(), 1)),
        "reversed_arrows": float((oriented & paths.T & ~paths).sum() / max(oriented.sum(), 1)),
    }


def _pairs(matrix: np.ndarray) -> np.ndarray:
    return np.triu(matrix | matrix.T, k=1)


def _distance(first: np.ndarray, second: np.ndarray) -> int:
    """Count the pairs of variables that the two graphs join differently."""
    return int(_pairs(first != second).sum())


def _class_of(graph: np.ndarray) -> np.ndarray:
    """A cyclic graph has no class, and stands for itself."""
    return cpdag(graph) if is_dag(graph) else graph
