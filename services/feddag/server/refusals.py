"""What a rule's name means to the person who submitted the run. A site sends only the name."""

from feddag.tables.limits import MAX_COLUMNS, MAX_LEVELS, MAX_ROWS

_APPROVE = "Its operator can allow this with `feddag site approve`; then resume or submit again"
_SEE_LOG = "The site's own log has the details"
EPSILON_SPENT = "epsilon-spent"

MEANINGS = {
    "paused": "its policy pauses it",
    "analyses": "its policy does not allow this analysis. Its operator can list it in 'analyses'",
    "strategies": "its policy does not allow this strategy",
    "columns": "its policy allows none of its columns",
    "min-rows": "it has fewer rows, subjects or eligible patients than its policy asks for",
    "subject-column": "its patients have several rows, and its policy names their 'subject-column'",
    "repeated-patients": (
        "an identifier or whole rows repeat in its table, and each row would count as a patient. "
        f"Set 'subject-column', or ask its operator to remove the duplicates. {_SEE_LOG}"
    ),
    "index-columns": "it lacks the 'subject-column' or 'time-column', or its policy keeps it back",
    "require-privacy": "its policy requires 'epsilon'",
    "epsilon-budget": "the run needs more than is left of its privacy budget. Lower 'epsilon'",
    "ledger": "it cannot read its record of the privacy that it has spent",
    "privacy": "the query is not one that the run's 'epsilon' covers",
    "min-count": "too few rows stand behind what the query asks for",
    "min-partners": "its policy asks for more sites in a run",
    "rows-per-column": "the query has too many columns for the number of rows",
    "partners": "its policy does not list one of the other sites",
    "allow-unmasked": "its policy requires 'secure-aggregation'",
    "allow-exact": (
        "its policy does not allow totals without noise. Leave 'exact' out, or ask its operator "
        "to set 'allow-exact'"
    ),
    "allow-where": "its policy does not allow 'where'. Its operator can set 'allow-where'",
    "allow-derive": "its policy does not allow 'derive'. Its operator can set 'allow-derive'",
    "allow-recode": (
        "its policy does not allow 'from', 'map', 'cuts' or 'factor'. Its operator can set "
        "'allow-recode'"
    ),
    "cohort-columns": (
        "a column that 'where', 'derive' or its 'from' names is lacking, kept back by its policy, "
        f"an identifier, or coded otherwise than the condition expects. {_SEE_LOG}"
    ),
    "allow-fraction-train": "its policy does not allow 'fraction-train' below 1",
    "fraction-train": "a round selected fewer sites than 'fraction-train' says",
    "max-reply-megabytes": "the reply would be larger than its policy allows",
    "partners-changed": f"the sites are not those of its earlier runs. {_APPROVE}",
    "rows-changed": f"its table differs by only a few patients from an earlier one. {_APPROVE}",
    "reading-changed": (
        "with this 'columns', or these keys of time, an exact run reads its rows otherwise than "
        f"an earlier one did. {_APPROVE}"
    ),
    "max-variants": (
        "it has lately answered as many variants of its table, 'exclude' and 'columns' as its "
        f"policy allows. {_APPROVE}"
    ),
    "max-definitions": (
        "it has lately answered as many definitions of a cohort, by 'where', 'derive' and "
        f"recodes, as its policy allows. {_APPROVE}"
    ),
    EPSILON_SPENT: (
        "its runs with 'epsilon' would together have too little noise to hide a patient, and its "
        f"policy sets no 'epsilon-budget'. {_APPROVE}"
    ),
    "table-changed": "its file changed during the run. Submit the run again",
    "policy-changed": "its floors changed during the run. Submit the run again",
    "policy": "its policy file has an error, which `feddag site check` shows there",
    "table": "its file cannot be read, for a reason that `feddag site check` shows there",
    "values": (
        "a column holds values that do not fit it, such as text among numbers. Declare them in "
        f"'columns.NAME.missing', or 'exclude' the column. {_SEE_LOG}"
    ),
    "limits": (
        f"its table is past a limit: {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns with their lags, "
        f"or {MAX_LEVELS} levels of a discrete column. {_SEE_LOG}"
    ),
    "range": f"its answer was not finite, or too large to be summed. {_SEE_LOG}",
    "unknown-run": "it no longer holds this run's state. Submit the run again",
    "order": "it is at another round than the journal. Submit the run again",
    "protocol": f"it did not understand the request. {_SEE_LOG}",
    "no-data": "it has no table: set FEDERATED_DATA_PATH there",
    "storage": "it cannot write its state folder or its audit log",
    "memory": "it ran out of memory",
    "internal": f"it met an unexpected error. {_SEE_LOG}",
}
APPROVABLE = frozenset(rule for rule, meaning in MEANINGS.items() if meaning.endswith(_APPROVE))


def explain_refusal(rule: str) -> str:
    """Complete a sentence that begins with the site's name."""
    return f"refused under rule {rule!r}: {MEANINGS.get(rule, _SEE_LOG.lower())}"
