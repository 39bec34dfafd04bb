"""The run spec: one set of keys for files, `--set`, REST, Flower and Python."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import ValidationError, model_validator

from feddag.errors import InputError
from feddag.names import name_key, with_nearest
from feddag.spec.analysis import AnalysisKeys
from feddag.spec.cohort import CohortKeys
from feddag.spec.data import SERIES_KEYS, DataKeys
from feddag.spec.definition import Definition, declarations
from feddag.spec.effect import EffectKeys
from feddag.spec.keys import DISCOVER, LINEAR, SEARCH, Keys, Strategy, kebab, key
from feddag.spec.network import NetworkKeys
from feddag.spec.privacy import PrivacyKeys
from feddag.spec.study import StudyKeys
from feddag.spec.time import TimeKeys
from feddag.spec.training import TrainingKeys
from feddag.tables.columns import ColumnSpec

Pairs = tuple[tuple[str, str], ...]
MAX_RESAMPLES = 1000
MOST_MISTAKES = 20  # that one message names
SPLIT_KEYS = frozenset({"num_clients", "partition_scheme", "site_column"})


class CoreKeys(Keys):
    name: str | None = key(None, "A label for the run.", max_length=200)
    strategy: Strategy = key("search", "How the graph is learned.", analyses=DISCOVER)
    mechanisms: Literal["auto", "shared", "per-site"] = key(
        "auto", "Whether a cause acts alike at all sites.", strategies=SEARCH
    )
    form: Literal["auto", "linear", "nonlinear"] = key(
        "auto", "The form of the effects of continuous causes.", strategies=SEARCH
    )
    equal_variance: bool = key(
        False,
        "Assume linear effects and equal noise variance in the data's own units.",
        strategies=("search", "AS_FedDAG_linear"),
    )
    seed: int = key(0, "The same data, spec and seed give the same graph.", ge=0, lt=2**63)
    tiers: tuple[tuple[str, ...], ...] = key((), "Columns in causal order: no edge points back.")
    forbidden: Pairs = key((), "[cause, effect] pairs that must not be edges.")
    required: Pairs = key((), "[cause, effect] pairs that must be edges.")
    no_causes: tuple[str, ...] | None = key(
        None,
        "Columns that no other column causes. By default age, sex, gender, race and ethnicity.",
        analyses=("discover", "effect", "check"),
    )
    randomised: tuple[str, ...] = key((), "Columns that nothing causes, recorded or not.")
    hidden_causes: bool = key(
        True, "False assumes that nothing unrecorded causes two columns.", analyses=DISCOVER
    )
    knowledge_path: str | None = key(None, "Knowledge in Tetrad's format.", path=True)
    stability: int = key(
        0,
        "Resamples in which to look for each edge again.",
        strategies=SEARCH,
        ge=0,
        le=MAX_RESAMPLES,
    )
    true_edges: Pairs | None = key(None, "The true graph as [cause, effect] pairs, for metrics.")
    true_dag_path: str | None = key(None, "The true graph: a matrix or an edge list.", path=True)
    centralized_data_path: str | None = key(None, "One file to split into sites.", path=True)
    data_dir: str | None = key(None, "A folder of `client_<id>.npy` files.", path=True)
    output_dir: str | None = key(None, "Where the result folder goes.", path=True)


class RunSpec(
    StudyKeys,
    NetworkKeys,
    PrivacyKeys,
    TimeKeys,
    DataKeys,
    TrainingKeys,
    CohortKeys,
    CoreKeys,
    EffectKeys,
    AnalysisKeys,
):
    """Everything that a user can say about a run."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        known = [kebab(name) for name in cls.model_fields]
        spelled: dict[str, Any] = {}
        for name, value in given.items():
            spelling = kebab(str(name))
            if spelling not in known:
                raise ValueError(f"unknown key {with_nearest(str(name), known)}")
            if spelling in spelled:
                raise ValueError(f"key {spelling!r} is given twice")
            if value is not None:
                spelled[spelling] = value
        return spelled

    @model_validator(mode="after")
    def _refuse_unused_keys(self) -> Self:
        for name in sorted(self.model_fields_set):
            if self.strategy not in (users := key_usage(name)["x-strategies"]):
                raise ValueError(
                    f"key {kebab(name)!r} is not used by strategy {self.strategy!r}, "
                    f"only by {', '.join(users)}"
                )
        if self.equal_variance and (self.form == "nonlinear" or self.mechanisms == "per-site"):
            raise ValueError("key 'equal-variance' needs a linear form and shared mechanisms")
        if self.true_edges is not None and self.true_dag_path:
            raise ValueError("give one of 'true-edges' and 'true-dag-path'")
        if any(column.event for column in self.declared.values()) and (self.lags or self.epsilon):
            raise ValueError("a time-to-event column does not go with 'lags' or 'epsilon'")
        if self.analysis != "discover" and (self.lags or self.epsilon):
            raise ValueError("keys 'lags' and 'epsilon' go only with analysis 'discover'")
        _check_cohort(self)
        _check_privacy(self)
        return self

    @property
    def declared(self) -> dict[str, ColumnSpec]:
        """What is declared of each column as the run sees it, with all sites' recodes done."""
        return declarations(self)

    @property
    def named_columns(self) -> tuple[str, ...]:
        """The columns that the analysis asks for by name, which `include` need not list."""
        named = (self.by, self.exposure, self.outcome, *(self.adjust or ()))
        return () if self.analysis == "discover" else tuple(filter(None, named))

    @property
    def names_data(self) -> bool:
        """Whether a key says where the rows come from."""
        return bool(self.dataset or self.centralized_data_path or self.data_dir)

    def other_analyses_keys(self) -> list[str]:
        """The keys that were set in vain. They are no error: one file serves a whole study."""
        return [
            kebab(name)
            for name in sorted(self.model_fields_set)
            if self.analysis not in key_usage(name)["x-analyses"]
        ]

    def given(self) -> dict[str, Any]:
        """Return the keys that were set, as JSON values that `parse_spec` reads back."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)

    def resolved(self) -> dict[str, Any]:
        """Return every key that bears on this run, with defaults filled in."""
        idle = {
            name
            for name in type(self).model_fields
            if self.strategy not in key_usage(name)["x-strategies"]
            or self.analysis not in key_usage(name)["x-analyses"]
        }
        unused = self.foreign_keys if self.is_simulated else DataKeys.model_fields.keys()
        idle |= unused - self.model_fields_set
        if self.epsilon is None:
            idle.add("delta")
        if not self.is_longitudinal:
            idle |= set(TimeKeys.model_fields) | SERIES_KEYS
        return self.model_dump(mode="json", by_alias=True, exclude=idle, exclude_none=True)

    def updated(self, **keys: Any) -> "RunSpec":
        """Return this spec with `keys` replaced; None unsets a key."""
        return parse_spec(self.given() | {kebab(name): value for name, value in keys.items()})


def _check_cohort(spec: RunSpec) -> None:
    """Raise `ValueError` for cohort keys that no table could satisfy."""
    placing = set(map(name_key, spec.index_columns))
    for site in ("", *spec.at):
        definition = Definition.of(spec, site)
        mapped = {name_key(name) for name, column in definition.columns.items() if column.map}
        subject = name_key(spec.subject_column or "")
        if subject in mapped or placing & definition.made:
            raise ValueError(
                "key 'subject-column' or 'time-column' names a column that is derived or recoded; "
                "it may only have `from`, and for a time `map` or `factor`"
            )
    if both := set(map(name_key, spec.include or ())) & set(map(name_key, spec.exclude)):
        raise ValueError(f"key 'include' and key 'exclude' both name {min(both)!r}")
    if spec.site_column and spec.model_fields_set & {"num_clients", "partition_scheme"}:
        raise ValueError("key 'site-column' does not go with 'num-clients' or 'partition-scheme'")


def _check_privacy(spec: RunSpec) -> None:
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
        "exact=true: 'epsilon' adds noise, and 'exact' asks for none": spec.exact,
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


def key_usage(name: str) -> dict[str, Any]:
    """Return `x-analyses`, `x-strategies` and `x-path` of the key with this Python name."""
    usage = RunSpec.model_fields[name].json_schema_extra
    assert isinstance(usage, dict)
    return usage


def parse_spec(keys: Mapping[str, Any]) -> RunSpec:
    """Validate keys in either spelling, or raise one message that names all the bad ones."""
    keys, found, dropped = dict(keys), list[str](), list[str]()
    while len(found) < MOST_MISTAKES:
        try:
            spec = RunSpec.model_validate(keys)
        except ValidationError as error:
            # A mistake hides those that are checked later, so the rest is tried without its key.
            mistakes = _mistakes(error)
            found += [text for text in mistakes if not _is_about(text, dropped)]
            blamed = {_first_key(text, keys) for text in mistakes} - {None}
            dropped += (kebab(str(name)) for name in blamed)
            keys = {name: value for name, value in keys.items() if name not in blamed}
            if not blamed:
                break
        else:
            if not found:
                return spec
            break
    raise InputError(_joined(found))


def explain(error: ValidationError) -> str:
    """Word a validation failure for the person who typed the keys."""
    return _joined(_mistakes(error))


def _joined(mistakes: list[str]) -> str:
    return "; ".join(mistakes[:MOST_MISTAKES]) + "; and more" * (len(mistakes) > MOST_MISTAKES)


def _mistakes(error: ValidationError) -> list[str]:
    problems: dict[str, str] = {}
    for problem in error.errors():
        message = problem["msg"].removeprefix("Value error, ")
        place = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
        if place:
            message = f"key {place!r}: {message[0].lower()}{message[1:]}"
        # A list whose item is wrong is also said to be too short.
        if not any(known.startswith(f"{place}.") for known in problems):
            problems.setdefault(place, message)
    return list(problems.values())


def _first_key(mistake: str, keys: Mapping[str, Any]) -> str | None:
    spellings = {kebab(str(name)): name for name in keys}
    quoted = (kebab(word) for word in re.findall(r"'([^'.]*)[^']*'", mistake))
    return next((spellings[word] for word in quoted if word in spellings), None)


def _is_about(mistake: str, keys: list[str]) -> bool:
    """Whether a mistake may only follow from the absence of these keys."""
    stated = mistake.partition("did you mean")[0]
    return any(re.search(rf"('|by |needs ){re.escape(name)}\b", stated) for name in keys)
