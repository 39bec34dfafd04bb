"""The paragraph that says how a result was obtained, fit for a paper's methods section."""

from feddag.findings import Summary
from feddag.names import count

_FEDDAG = "with FedDAG (Gao et al., TMLR 2023) under a continuous acyclicity constraint, "
_STRATEGIES = {
    "search": "by minimising a penalised, decomposable score over orders of the variables",
    "AS_FedDAG_linear": _FEDDAG + "with linear mechanisms shared by all sites",
    "AS_FedDAG": _FEDDAG + "with neural mechanisms shared by all sites",
    "GS_FedDAG": _FEDDAG + "with a shared graph and each site's own neural mechanisms",
}
_CHOICES = {
    ("form", "linear"): "Effects of continuous causes were modelled as linear.",
    ("form", "nonlinear"): "Effects of continuous causes were allowed to be nonlinear.",
    ("mechanisms", "shared"): "Each cause was taken to act alike at all sites.",
    ("mechanisms", "per-site"): "A cause was allowed to act differently at each site.",
}


def methods_paragraph(summary: Summary) -> str:
    spec = summary.spec
    rows = sum(site.rows for site in summary.sites)
    strategy = str(spec.get("strategy"))
    sentences = [
        f"A directed acyclic graph over {count(len(summary.variables), 'variable')} was estimated "
        f"from {count(rows, 'row')} at {count(len(summary.sites), 'site')} "
        f"{_STRATEGIES.get(strategy, f'with the strategy {strategy}')} "
        f"(feddag {summary.versions.get('feddag')}, seed {spec.get('seed')}).",
        f"The estimate used only sums over the sites, taken in {count(summary.rounds, 'round')}.",
    ]
    if strategy == "search":
        sentences += [
            sentence
            for (key, value), sentence in _CHOICES.items()
            if summary.model.get(key) == value
        ]
    if spec.get("warm-start"):
        sentences.append("Training started from the graph of a score-based search.")
    if spec.get("lags"):
        sentences.append(f"Each subject's earlier values were included, up to lag {spec['lags']}.")
    sizes = {
        "ordered tier": len(summary.tiers),
        "forbidden edge": len(spec.get("forbidden", ())),
        "required edge": len(spec.get("required", ())),
    }
    if knowledge := [count(size, noun) for noun, size in sizes.items() if size]:
        sentences.append(f"Prior knowledge was imposed: {', '.join(knowledge)}.")
    if spec.get("equal-variance"):
        sentences.append("Edges were oriented by assuming equal noise variances.")
    if spec.get("stability"):
        sentences.append(f"Stability was assessed over {count(spec['stability'], 'resample')}.")
    if spec.get("epsilon"):
        delta = f", δ = {spec['delta']:g}" if spec.get("delta") else ""
        sentences.append(
            f"The sums carried noise for differential privacy (ε = {spec['epsilon']:g}{delta})."
        )
    if unoriented := sum(not edge.oriented for edge in summary.edges):
        sentences.append(
            f"The direction of {unoriented:,} of {count(len(summary.edges), 'edge')} could not be "
            "settled, and is reported as open."
        )
    return " ".join(sentences)
