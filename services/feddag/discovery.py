"""A run in this process: from files, frames, arrays or generated data to a result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from feddag.cohort.spec_check import misnamed, refuse_mistakes, unknown_sites
from feddag.errors import InputError, RunError
from feddag.federation.rounds import RunLog
from feddag.folders import publish
from feddag.pipeline import run
from feddag.result import AnyResult, Result
from feddag.results.checks import Checks
from feddag.results.description import Description
from feddag.results.effects import Effects
from feddag.results.folder import check_folder
from feddag.site.absence import foresee_refusals
from feddag.site.local import LocalLink
from feddag.site.policy import Policy
from feddag.site.rehearsal import Rehearsal
from feddag.spec.data import DataKeys
from feddag.spec.keys import AnalysisName, kebab
from feddag.spec.load import for_analysis
from feddag.spec.run import SPLIT_KEYS, RunSpec, parse_spec
from feddag.tables.read import read_table
from feddag.tables.series import split_subjects
from feddag.tables.split import read_data_dir, read_sites, split_by_column
from feddag.tables.table import Table


@dataclass(frozen=True)
class Inputs:
    tables: list[Table]
    spec: RunSpec
    """The spec, with the true graph of generated data filled in."""


def discover(sites: Sequence[Any] | Any = (), /, **keys: Any) -> Result:
    """Learn one causal graph from a frame, an array or a path per site.

    `keys` are those of the run spec, in snake_case. Bad input raises `InputError`.
    """
    result: Result = analyse("discover", sites, keys)
    return result


def describe(sites: Sequence[Any] | Any = (), /, **keys: Any) -> Description:
    """Give the flow of patients and Table 1, from the same sites and keys as `discover`."""
    result: Description = analyse("describe", sites, keys)
    return result


def effect(sites: Sequence[Any] | Any = (), /, **keys: Any) -> Effects:
    """Estimate the effect of the column `exposure` on the column `outcome`, with intervals."""
    result: Effects = analyse("effect", sites, keys)
    return result


def check(sites: Sequence[Any] | Any = (), /, **keys: Any) -> Checks:
    """Test the independences that the diagram `dag` or `dag_path` implies."""
    result: Checks = analyse("check", sites, keys)
    return result


def analyse(analysis: AnalysisName, sites: Sequence[Any] | Any, keys: Mapping[str, Any]) -> Any:
    sources = list(sites) if isinstance(sites, list | tuple) else [sites]
    keys = {name: str(v) if isinstance(v, Path) else v for name, v in keys.items()}
    return run_locally(sources, parse_spec(for_analysis(analysis, keys)), RunLog())


def run_locally(
    sources: Sequence[Any], spec: RunSpec, log: RunLog, policy: Policy | None = None
) -> AnyResult:
    """Run `spec`, and save the result if it has an `output-dir`."""
    if spec.output_dir:
        check_folder(Path(spec.output_dir), spec.analysis)
    inputs = load_inputs(sources, with_study(spec, log))
    tables, spec = inputs.tables, inputs.spec
    if policy is None:
        refuse_mistakes(_mistakes(tables, spec))
        link = LocalLink(tables, spec)
        log.hold()
        foresee_refusals({site.name: site.assured_patients for site in link.sites}, log)
    else:
        link = Rehearsal(tables, spec, policy, log)
    try:
        result = run(spec, link, log)
    except RunError as error:
        if spec.output_dir and error.files:
            kept = keep_failure(Path(spec.output_dir), error)
            raise type(error)(f"{error} See {kept}.") from None
        raise
    if spec.output_dir:
        result.save(spec.output_dir)
    return result


def _mistakes(tables: list[Table], spec: RunSpec) -> Iterator[str]:
    return misnamed(spec, {table.name: table.columns for table in tables})


def with_study(spec: RunSpec, log: RunLog) -> RunSpec:
    """Apply the study that `spec` names, and say so in the result."""
    if not spec.study_name:
        if spec.study_trial is not None:
            raise InputError("key 'study-trial' needs 'study-name'")
        return spec
    from feddag.lab.studies.advice import advice_for

    if (advice := advice_for(spec)) is None:
        return spec
    log.notice(
        f"Trial {advice.trial} of study {spec.study_name!r} (score {advice.score:.3f}) "
        f"set these keys: {', '.join(advice.applied) or 'none'}."
    )
    return advice.spec


def keep_failure(folder: Path, error: RunError) -> Path:
    """Save what a failed run left, where it cannot be mixed up with an earlier result."""
    if folder.is_dir() and any(folder.iterdir()):
        folder /= f"failed-{len(list(folder.glob('failed-*'))) + 1}"
    return publish(folder, error.files, list(error.files))


def load_inputs(sources: Sequence[Any], spec: RunSpec) -> Inputs:
    """Find the one source of data that `sources` and `spec` name, and make its sites."""
    data_keys = spec.model_fields_set & set(DataKeys.model_fields)
    generating = sorted(data_keys - SPLIT_KEYS)
    named = {
        "files": sources,
        "'centralized-data-path'": spec.centralized_data_path,
        "'data-dir'": spec.data_dir,
        repr(kebab(generating[0])) if generating else "": generating,
    }
    if len(given := [name for name, value in named.items() if len(value or ())]) != 1:
        raise InputError(
            f"give one source of data, not {' and '.join(given)}"
            if given
            else "no data: give one file per site, or set 'centralized-data-path', "
            "'data-dir' or 'dataset'"
        )
    if spec.site_column and not (spec.centralized_data_path or len(sources) == 1):
        raise InputError("key 'site-column' splits one file; give it as 'centralized-data-path'")
    if generating:
        inputs = _generate(spec.updated(dataset=spec.dataset or "simulation"))
    elif spec.centralized_data_path or (len(sources) == 1 and data_keys):
        table = read_table(spec.centralized_data_path or sources[0])
        if spec.site_column:
            parts = split_by_column(table, spec.site_column)
        else:
            parts = split_subjects(table, spec, spec.num_clients, spec.partition_scheme, spec.seed)
        inputs = Inputs(parts, spec)
    else:
        inputs = Inputs(
            read_data_dir(spec.data_dir) if spec.data_dir else read_sites(sources), spec
        )
        if "num_clients" in data_keys and spec.num_clients != len(inputs.tables):
            raise InputError(f"'num-clients' is {spec.num_clients}, but {len(inputs.tables)} found")
    return Inputs(_chosen(inputs.tables, spec), inputs.spec)


def _generate(spec: RunSpec) -> Inputs:
    from feddag.lab.datasets import generate

    data = generate(spec)
    return Inputs(read_sites(data.frames()), data.declare(spec))


def _chosen(tables: list[Table], spec: RunSpec) -> list[Table]:
    names = [table.name for table in tables]
    for name in spec.sites or ():
        if name not in names:
            raise InputError(f"key 'sites': there is no site {name!r}, only {', '.join(names)}")
    if mistakes := list(unknown_sites(spec, names)):
        refuse_mistakes([*mistakes, *_mistakes(tables, spec)])
    return [table for table in tables if not spec.sites or table.name in spec.sites]
