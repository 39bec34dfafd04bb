"""What makes a run read other values than an earlier one, and so draw new noise.

Knowledge, the seed and the strategy are no part of it. Only digests are kept, so the hub cannot
choose how much a site stores.
"""

import hashlib
import json
from collections.abc import Mapping

from feddag.names import name_key
from feddag.site.holdings import Holdings
from feddag.spec.keys import kebab
from feddag.spec.run import RunSpec
from feddag.spec.time import TimeKeys
from feddag.tables.columns import specs_by_key
from feddag.tables.labels import label_key

TABLE = "table"

Parts = dict[str, str]
"""A digest for each key that is set, by the key's name."""


def reading(holdings: Holdings, spec: RunSpec) -> Parts:
    """The keys that decide what a cell of this site's table means, and which rows count."""
    keys = spec.model_dump(mode="json", include=set(TimeKeys.model_fields), exclude_defaults=True)
    parts = {kebab(name): value for name, value in keys.items()}
    for name, declared in _declarations(spec).items():
        if holdings.table.has_column(name):
            parts |= {f"columns.{name}.{key}": value for key, value in declared.items()}
    return {name: digest(value) for name, value in parts.items()}


def variant(holdings: Holdings, spec: RunSpec) -> Parts:
    """The table, its reading, and the keys that change the other sites' readings or columns."""
    return reading(holdings, spec) | {
        TABLE: holdings.print.digest,
        "exclude": digest(sorted(set(map(name_key, spec.exclude)))),
        "columns": digest(_declarations(spec)),
    }


def differences(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return sorted({name for name, _ in one.items() ^ other.items()})


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _declarations(spec: RunSpec) -> dict[str, dict[str, object]]:
    declarations = {}
    for name, column in specs_by_key(spec.columns).items():
        declared = column.model_dump(mode="json", exclude_defaults=True)
        if column.missing:
            declared["missing"] = sorted(set(map(label_key, column.missing)))
        if declared:
            declarations[name] = declared
    return declarations
