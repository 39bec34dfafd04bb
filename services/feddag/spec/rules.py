"""Keys of different groups that do not go together."""

from collections.abc import Iterator

from feddag.errors import InputError
from feddag.names import name_key
from feddag.spec.core import AllKeys, key_usage
from feddag.spec.definition import Definition, common_columns
from feddag.spec.keys import LINEAR, NEURAL, SEARCH, kebab
from feddag.spec.mistakes import Mistake, SpecError, mistake
from feddag.tables.columns import UNDECLARED, specs_by_key
from feddag.tables.condition import is_word
from feddag.tables.labels import label_key, label_number, label_text


def method_mistakes(spec: AllKeys) -> Iterator[Mistake]:
    for name in sorted(spec.model_fields_set):
        if spec.strategy not in (users := key_usage(name)["x-strategies"]):
            yield mistake(
                kebab(name),
                f"key {kebab(name)!r} is not used by strategy {spec.strategy!r}, "
                f"only by {', '.join(users)}",
                "strategy",
            )
    if spec.equal_variance and (spec.form == "nonlinear" or spec.mechanisms == "per-site"):
        yield mistake(
            "equal-variance", "key 'equal-variance' needs a linear form and shared mechanisms"
        )
    if spec.strategy in NEURAL and spec.graph_thres is not None and not 0 < spec.graph_thres < 1:
        yield mistake("graph-thres", "key 'graph-thres': a mask's threshold lies between 0 and 1")
    if spec.true_edges is not None and spec.true_dag_path:
        yield mistake("true-edges", "give one of 'true-edges' and 'true-dag-path'")
    for key in (key for key in ("lags", "epsilon") if getattr(spec, key)):
        if spec.events:
            yield mistake(key, "a time-to-event column does not go with 'lags' or 'epsilon'")
        if spec.analysis != "discover":
            yield mistake(key, "keys 'lags' and 'epsilon' go only with analysis 'discover'")


def cohort_mistakes(spec: AllKeys) -> Iterator[Mistake]:
    common = None
    for site in ("", *spec.at):
        try:
            common = common or common_columns(spec)
            definition = Definition.of(spec, site, common)
        except SpecError as error:
            yield from error.mistakes
            if common is None:
                break
            continue
        yield from _unknown_levels(definition)
        mapped = {name_key(name) for name, column in definition.columns.items() if column.map}
        for key, column, barred in (
            ("subject-column", spec.subject_column, definition.made | mapped),
            ("time-column", spec.time_column, definition.made),
        ):
            if column and name_key(column) in barred:
                yield mistake(
                    key,
                    f"key {key!r} names a column that is derived or recoded; "
                    "it may only have `from`, and for a time `map` or `factor`",
                )
    if spec.site_column and spec.model_fields_set & {"num_clients", "partition_scheme"}:
        yield mistake(
            "site-column", "key 'site-column' does not go with 'num-clients' or 'partition-scheme'"
        )


def _unknown_levels(definition: Definition) -> Iterator[Mistake]:
    """An order needs a number, a date, or one of the declared levels."""
    declared = specs_by_key(definition.columns)
    for condition in (each for each in definition.where if each.is_order):
        levels = declared.get(name_key(condition.column), UNDECLARED).levels or ()
        if any(label_number(label_key(level)) is None for level in levels):
            try:
                condition.among(list(map(label_text, levels)))
            except InputError as error:
                yield mistake("where", str(error))
        elif is_word(bound := condition.constants[0]):
            yield mistake(
                "where",
                f"key 'where': {bound!r} is no number such as 1200.5, nor a date such as "
                f"2020-03-01. To order words, declare the `levels` of {condition.column!r}",
                "columns",
                "at",
            )


def privacy_mistakes(spec: AllKeys) -> Iterator[Mistake]:
    """The keys that the guarantee would not cover."""
    if spec.epsilon is None:
        if "delta" in spec.model_fields_set:
            yield mistake("delta", "key 'delta' needs 'epsilon'", "epsilon")
        return
    if spec.strategy not in SEARCH + LINEAR:
        yield mistake(
            "epsilon",
            f"key 'epsilon': {spec.strategy} has no privacy guarantee here; "
            "use strategy search or AS_FedDAG_linear",
        )
    clashes = {
        "exact=true: 'epsilon' adds noise, and 'exact' asks for none": spec.exact,
        "form=nonlinear: only covariances are released": spec.form == "nonlinear",
        "mechanisms=per-site: only pooled covariances are released": spec.mechanisms == "per-site",
        "'stability': resamples would spend more budget": spec.stability > 0,
        "'fraction-train': all sites must add their noise": spec.fraction_train < 1,
        "secure-aggregation=false: one site's noise is too little": not spec.secure_aggregation,
    }
    for clash in filter(clashes.get, clashes):
        yield mistake("epsilon", f"key 'epsilon' does not go with {clash}")
    if spec.lags and not spec.subject_column:
        yield mistake(
            "subject-column",
            "keys 'epsilon' and 'lags' need 'subject-column', to say who is protected",
        )
    if spec.lags and spec.time_column and not spec.time_step:
        yield mistake(
            "time-step", "keys 'epsilon' and 'lags' need 'time-step': rows may not decide it"
        )
