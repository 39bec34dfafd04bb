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
    done = hub.complete(result_files, name="a finished run")
    spare = hub.post("/v1/tokens", json={"name": "spare", "role": "viewer"}).json()["id"]
    # A queued run's events never end, and a fuzzer that revokes its own token tests only the 401.
    (tmp_path / "schemathesis.toml").write_text(
        f'parameters = {{ token_id = "{spare}" }}\n'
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
    print(finished.stdout)
    assert finished.returncode == 0
    assert len(hub.get("/v1/runs").json()["items"]) > 1
