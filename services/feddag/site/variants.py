"""What makes a run read other values than an earlier one, and so draw new noise.

The seed, the strategy and a search's knowledge are no part of it. Only digests are kept, so the hub
cannot choose how much a site stores.
"""

import hashlib
import json
from collections.abc import Mapping

from feddag.names import name_key
from feddag.site.holdings import Holdings
from feddag.spec.definition import Definition
from feddag.spec.keys import kebab
from feddag.spec.run import RunSpec
from feddag.spec.time import TimeKeys
from feddag.tables.columns import RECODES, ColumnSpec, specs_by_key
from feddag.tables.labels import label_key

TABLE = "table"
# These choose the columns of an effect or a check, and so the weights of its rows.
QUESTION = {"analysis", "exposure", "outcome", "adjust", "dag"}
QUESTION |= {"tiers", "no_causes", "randomised", "required"}

Parts = dict[str, str]
"""A digest for each key that is set, by the key's name."""


def definition(spec: RunSpec, site: str) -> Parts:
    """The site's conditions, formulas and recodes. Each can give the same figure new noise."""
    return {name: digest(value) for name, value in Definition.of(spec, site).meaning.items()}


def reading(holdings: Holdings, spec: RunSpec, site: str = "") -> Parts:
    """The keys that decide what a cell of this site's table means, and which rows count."""
    keys = spec.model_dump(mode="json", include=set(TimeKeys.model_fields), exclude_defaults=True)
    parts = {kebab(name): value for name, value in keys.items()}
    own = Definition.of(spec, site)
    held = set(map(name_key, own.names(holdings.table.columns)))
    for name, declared in _declarations(own.columns).items():
        if name in held:
            parts |= {f"columns.{name}.{key}": value for key, value in declared.items()}
    if own.missing:
        parts["missing"] = sorted(set(map(label_key, own.missing)))
    return {name: digest(value) for name, value in parts.items()} | definition(spec, site)


def variant(holdings: Holdings, spec: RunSpec, site: str = "") -> Parts:
    """The table, its reading, and the keys that change the other sites' readings or columns."""
    parts = reading(holdings, spec, site) | {
        TABLE: holdings.print.digest,
        "exclude": digest(sorted(set(map(name_key, spec.exclude)))),
        "columns": digest(_declarations(spec.declared)),
    }
    if spec.include:
        parts["include"] = digest(sorted(set(map(name_key, spec.include + spec.named_columns))))
    if spec.at:
        parts["at"] = digest(spec.given()["at"])
    if spec.by:
        parts["by"] = digest(name_key(spec.by))
    if spec.analysis in ("effect", "check"):
        question = spec.model_dump(mode="json", include=QUESTION, exclude_defaults=True)
        parts |= {kebab(name): digest(value) for name, value in question.items()}
    return parts


def differences(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return sorted({name for name, _ in one.items() ^ other.items()})


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _declarations(columns: Mapping[str, ColumnSpec]) -> dict[str, dict[str, object]]:
    declarations = {}
    for name, column in specs_by_key(columns).items():
        declared = column.model_dump(
            mode="json", exclude_defaults=True, exclude={"label", "unit", *RECODES}
        )
        if column.missing:
            declared["missing"] = sorted(set(map(label_key, column.missing)))
        if declared:
            declarations[name] = declared
    return declarations
