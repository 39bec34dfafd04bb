"""The paragraph that says how a result was obtained, fit for a paper's methods section."""

from collections import Counter

from feddag.findings import RunSummary, Summary
from feddag.names import count, in_prose
from feddag.report.certainty import method_sentences
from feddag.report.definition import definition_sentences

_FEDDAG = "with FedDAG (Gao et al., TMLR 2023) under a continuous acyclicity constraint, "
SURELY_MISSING = 6  # rows: twice the noise on a count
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
_LIKELIHOODS = {
    "gaussian": "normal regression",
    "censored": "censored normal regression",
    "logistic": "logistic regression",
    "ordinal": "ordinal regression",
    "table": "conditional probability tables",
    "count": "regression for counts",
    "survival": "proportional hazards",
}
_DEPARTURES = {
    ("basis", "curves"): "Causes entered through smooth nonlinear terms for {}.",
    ("basis", "products"): "Interactions between causes were included for {}.",
    ("scale", "ranks"): "Normal scores of the ranks were used for {}.",
    ("sharing", "per-site"): "Causes were allowed to act differently at each site for {}.",
}


def methods_paragraph(summary: Summary) -> str:
    spec = summary.spec
    strategy = str(spec.get("strategy"))
    examined = len(summary.variables) - len(summary.unexamined)
    sentences = [
        f"A directed acyclic graph over {count(examined, 'variable')} was estimated "
        f"from {who_took_part(summary)} "
        f"{_STRATEGIES.get(strategy, f'with the strategy {strategy}')} "
        f"(feddag {summary.versions.get('feddag')}, seed {spec.get('seed')}).",
        *cohort_sentences(summary),
    ]
    if summary.unexamined and not summary.handling:  # as in a result of release 0.2.0
        sentences.append(
            f"Not examined, as they could not be modelled: {', '.join(summary.unexamined)}."
        )
    sentences += _filling(summary)
    if summary.variable_models:
        sentences += _models(list(summary.variable_models.values()))
    elif strategy == "search":
        sentences += [
            sentence
            for (key, value), sentence in _CHOICES.items()
            if summary.model.get(key) == value
        ]
    if orders := summary.model.get("orders"):
        named = (f"{name} ({', '.join(levels)})" for name, levels in orders.items())
        sentences.append(
            "Categorical variables with many levels were scored by their ridits, in an order "
            f"estimated by correspondence analysis: {'; '.join(named)}."
        )
    if summary.derived:
        named = (f"{name} (from {', '.join(inputs)})" for name, inputs in summary.derived.items())
        sentences.append(f"Recognised as derived from other columns: {'; '.join(named)}.")
    if summary.has_shapes:
        sentences.append(
            "Rising and falling effects are reported as the mean change for one more unit or step "
            "of the cause, with the other causes held fixed."
        )
    if spec.get("warm-start"):
        sentences.append("Training started from the graph of a score-based search.")
    if spec.get("lags"):
        sentences.append(f"Each subject's earlier values were included, up to lag {spec['lags']}.")
    sizes = {
        "ordered tier": len(summary.tiers),
        "forbidden edge": len(spec.get("forbidden", ())),
        "required edge": len(spec.get("required", ())),
        "randomised column": len(spec.get("randomised", ())),
        "uncaused column": len(spec.get("no-causes", ())),
    }
    if knowledge := [count(size, noun) for noun, size in sizes.items() if size]:
        sentences.append(f"Prior knowledge was imposed: {', '.join(knowledge)}.")
    if spec.get("equal-variance"):
        sentences.append("Edges were oriented by assuming equal noise variances.")
    if spec.get("stability"):
        sentences.append(f"Stability was assessed over {count(spec['stability'], 'resample')}.")
    sentences.append(noise_sentence(summary))
    sentences += method_sentences(summary)
    return " ".join(sentences)


def who_took_part(summary: RunSummary) -> str:
    """Such as "920 rows at 4 sites", without the sites from which nothing was learned."""
    sites = [site for site in summary.sites if not site.idle]
    blurred = summary.has_noise and any(site.recorded is not None for site in sites)
    rows = count(sum(site.rows for site in sites), "row")
    return f"{'about ' * blurred}{rows} at {count(len(sites), 'site')}"


def cohort_sentences(summary: RunSummary) -> list[str]:
    """How the sites' tables became the rows and columns that any analysis used."""
    sentences = [f"Only sums over the sites were used, taken in {count(summary.rounds, 'round')}."]
    if idle := [site.name for site in summary.sites if site.idle]:
        sentences.append(f"Too few patients took part at {in_prose(idle)} for them to be counted.")
    return [*sentences, *definition_sentences(summary), *summary.handling]


def noise_sentence(summary: RunSummary) -> str:
    spec = summary.spec
    if spec.get("epsilon"):
        delta = f", δ = {spec['delta']:g}" if spec.get("delta") else ""
        return f"The sums carried noise for differential privacy (ε = {spec['epsilon']:g}{delta})."
    if summary.has_noise:
        return (
            "The sums carried a little noise to hide single patients, with no formal guarantee "
            "of differential privacy."
        )
    return "No noise was added to the sums."


def _filling(summary: Summary) -> list[str]:
    rows = sum(site.rows for site in summary.sites if not site.idle)
    # A formula, or a `where`, makes a site report gaps that the cohort may not have.
    reshaped = any(keys.get("where") or keys.get("derive") for keys in summary.scopes)
    if summary.has_noise and reshaped:
        rows -= SURELY_MISSING
    gappy = [column.name for column in summary.columns if column.examined and column.rows < rows]
    if not gappy or summary.spec.get("epsilon"):
        return []
    if summary.spec.get("strategy") != "search":
        return [f"No row was dropped for its missing values in {in_prose(gappy)}."]
    return [
        f"Missing values of {in_prose(gappy)} were filled in by expectation-maximisation under a "
        "normal working model, and their edges were tested again on complete rows."
    ]


def _models(models: list[dict[str, str]]) -> list[str]:
    likelihoods = Counter(model["likelihood"] for model in models).most_common()
    used = (f"{_LIKELIHOODS.get(name, name)} for {size:,}" for name, size in likelihoods)
    chosen = Counter(choice for model in models for choice in model.items())
    return [
        f"Each variable had its own model, given its causes: {', '.join(used)}.",
        *(
            sentence.format(count(chosen[choice], "variable"))
            for choice, sentence in _DEPARTURES.items()
            if chosen[choice]
        ),
    ]
