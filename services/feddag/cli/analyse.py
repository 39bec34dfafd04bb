"""A command for each analysis, and `feddag keys`."""

import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from feddag.cli.display import show_result
from feddag.cli.options import Config, Settings
from feddag.terminal import show_notice, show_round, tell

_EXAMPLE = " For example:\n\n\b\n"
COMMANDS = {
    "describe": f"Give Table 1, and check that the sites code alike.{_EXAMPLE}"
    "feddag describe north.csv south.csv --set by=drug",
    "discover": f"Learn a causal graph: which variables act on which.{_EXAMPLE}"
    'feddag discover north.csv south.csv --set \'tiers=[["*"], ["died"]]\'',
    "check": f"Test your own causal diagram against the data.{_EXAMPLE}"
    "feddag check north.csv south.csv --set dag-path=diagram.txt",
    "effect": f"Estimate the effect of an exposure on an outcome.{_EXAMPLE}"
    "feddag effect north.csv south.csv --set exposure=drug --set outcome=died \\\n"
    '  --set \'adjust=["age", "sex"]\'',
}


def command(analysis: str) -> Callable[..., None]:
    """Return the command that runs this analysis on one file per site, in this process."""

    def analyse(
        files: Annotated[
            list[Path] | None,
            typer.Argument(help="One table per site, on this machine. No hub is needed."),
        ] = None,
        config: Config = None,
        settings: Settings = None,
        output_dir: Annotated[
            Path | None,
            typer.Option(help="The result folder. By default a new one under results/."),
        ] = None,
        policy_file: Annotated[
            Path | None,
            typer.Option(
                "--policy",
                help="A hospital's disclosure policy. It is applied at every site, to see whether "
                "it would allow the run.",
            ),
        ] = None,
    ) -> None:
        from feddag.discovery import run_locally
        from feddag.federation.rounds import RunLog
        from feddag.site.policy import read_policy
        from feddag.spec.load import collect_keys, for_analysis, with_environment
        from feddag.spec.run import parse_spec

        # One file may serve all of a study's commands, so only `--set` can contradict this one.
        named = for_analysis(analysis, collect_keys(None, settings or ()))["analysis"]
        given = collect_keys(config, settings or ()) | {"analysis": named}
        spec = parse_spec(with_environment(given, bool(files)))
        fresh = Path("results", f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")
        spec = spec.updated(output_dir=str(output_dir or spec.output_dir or fresh))
        policy = read_policy(policy_file) if policy_file else None
        show_result(run_locally(files or [], spec, RunLog(show_round, show_notice), policy))
        tell(f"Saved in {spec.output_dir}")

    return analyse


def keys() -> None:
    """List a run's settings (its keys), as a Markdown table."""
    import json

    from feddag.spec.core import key_usage
    from feddag.spec.keys import ANALYSES, STRATEGIES
    from feddag.spec.run import RunSpec

    print("| Key | Default | Meaning |\n|---|---|---|")
    for name, field in RunSpec.model_fields.items():
        usage = key_usage(name)
        users = usage[
            "x-strategies" if len(usage["x-strategies"]) < len(STRATEGIES) else "x-analyses"
        ]
        only = "" if users == list(ANALYSES) else f" For {', '.join(users)}."
        default = "" if field.default in (None, (), {}) else f"`{json.dumps(field.default)}`"
        print(f"| `{field.alias}` | {default} | {field.description}{only} |")
