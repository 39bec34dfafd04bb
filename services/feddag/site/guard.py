"""The rules that refuse, as far as they need no memory of earlier runs.

A node applies them anew to every message, and `feddag discover --policy` rehearses them.
"""

from collections.abc import Collection
from dataclasses import replace

from feddag.analyses.catalogue import analysis_of
from feddag.cohort.private.queries import check_kind
from feddag.errors import Refusal
from feddag.federation.interface import Consortium, Query
from feddag.names import listing, name_key
from feddag.site.policy import Policy
from feddag.spec.definition import Definition
from feddag.spec.run import RunSpec
from feddag.tables.table import Table


def permitted(policy: Policy, table: Table) -> Table:
    """Return the table without the columns that the policy keeps back, so no query reaches them."""
    # A misspelt name would leave in the very column that the operator meant to keep back.
    if unknown := [name for name in policy.exclude if not table.has_column(name)]:
        raise Refusal("policy", f"'exclude' names {listing(unknown)}, which {table.source} lacks")
    allowed = set(map(name_key, table.columns if policy.columns is None else policy.columns))
    allowed -= set(map(name_key, policy.exclude))
    if policy.subject_column is not None:  # never a variable, since every run must name it
        if not table.has_column(policy.subject_column):
            raise Refusal("policy", f"{table.source} lacks the policy's 'subject-column'")
        allowed.add(name_key(policy.subject_column))
    kept = tuple(column for column in table.data if name_key(column.name) in allowed)
    if not kept:
        raise Refusal("columns", f"the policy allows no column of {table.source}")
    return replace(table, data=kept)


def check_run(policy: Policy, table: Table, spec: RunSpec, site: str = "") -> None:
    """Refuse a run for what it asks, or for the size of the table."""
    if policy.paused:
        raise Refusal("paused", "the policy pauses this site")
    if spec.analysis not in policy.analyses:
        raise Refusal("analyses", f"the policy does not allow {spec.analysis}")
    if spec.analysis == "discover" and spec.strategy not in policy.strategies:
        raise Refusal("strategies", f"the policy does not allow {spec.strategy}")
    definition = Definition.of(spec, site)
    asked = {
        "allow-where": definition.where and not policy.allow_where,
        "allow-derive": definition.derive and not policy.allow_derive,
        "allow-recode": definition.has_recodes and not policy.allow_recode,
    }
    for rule in filter(asked.get, asked):
        raise Refusal(rule, "the policy does not allow these keys of the cohort")
    stored = {name_key(new): old for new, old in definition.sources(table.columns).items()}
    subject = name_key(spec.subject_column or "")
    if policy.subject_column and name_key(policy.subject_column) != name_key(
        stored.get(subject, "")
    ):
        raise Refusal("subject-column", f"runs must count subjects by {policy.subject_column!r}")
    if lacking := [name for name in spec.index_columns if name_key(name) not in stored]:
        raise Refusal("index-columns", f"{table.source} has no permitted column {listing(lacking)}")
    if spec.epsilon is None and (policy.require_privacy or policy.epsilon_budget):
        raise Refusal("require-privacy", "the run sets no epsilon")
    if table.rows < policy.min_rows:
        raise Refusal("min-rows", f"{table.rows} rows are fewer than {policy.min_rows}")
    if spec.exact and not policy.allow_exact:
        raise Refusal("allow-exact", "the run sets 'exact', so its totals would have no noise")
    if not spec.secure_aggregation and not policy.allow_unmasked:
        raise Refusal("allow-unmasked", "the run turns secure aggregation off")
    if spec.fraction_train < 1 and not policy.allow_fraction_train:
        raise Refusal("allow-fraction-train", "rounds would sum different sets of sites")


def check_patients(policy: Policy, patients: int) -> None:
    """Refuse a run that can use too few patients, however many rows they have."""
    if patients < policy.min_rows:
        raise Refusal("min-rows", f"{patients} usable patients are fewer than {policy.min_rows}")


def check_site_count(policy: Policy, sites: int) -> None:
    if sites < policy.min_partners:
        raise Refusal("min-partners", f"a run needs {policy.min_partners} sites, not {sites}")


def check_partners(policy: Policy, fingerprints: Collection[str]) -> None:
    """Refuse the other sites of a run, given by their fingerprints."""
    check_site_count(policy, len(fingerprints) + 1)
    if policy.partners is not None and (strangers := set(fingerprints) - set(policy.partners)):
        raise Refusal("partners", f"the policy does not list {listing(sorted(strangers))}")


def check_query(policy: Policy, spec: RunSpec, query: Query, consortium: Consortium) -> None:
    """Refuse one query, before any work is spent on it."""
    check_kind(spec, query)
    for part in query.questions:
        if type(part) not in analysis_of(spec).queries:
            raise Refusal("strategies", f"{type(part).__name__} is no part of this run")
    if (size := query.codec(consortium).size) > policy.max_reply_megabytes * 2**20:
        raise Refusal("max-reply-megabytes", f"the reply would have {size:,} bytes")
