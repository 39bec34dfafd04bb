import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance,ignored_auth"
)


@pytest.mark.slow
@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_schemathesis_finds_no_server_error_and_no_breach(hub, result_files, tmp_path):
    # Runs that exist take the generated requests past the 404. All else has ended, or it would
    # stream for ever.
    done = hub.complete(result_files, name="a finished run")
    (tmp_path / "schemathesis.toml").write_text(
        f'[[operations]]\ninclude-method = "GET"\nparameters = {{ run_id = "{done}" }}\n'
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{hub.url}/openapi.json"]
    options = ["--checks", CHECKS, "--max-examples", "15", "--seed", "1", "--no-color"]
    finished = subprocess.run(
        [
            *command,
            *options,
            *("--phases", "examples,coverage,fuzzing"),
            *("--suppress-health-check", "all"),
            *("--header", f"Authorization: Bearer {hub.tokens['admin']}"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout[-6000:]
    assert len(hub.get("/v1/runs").json()["items"]) > 1
