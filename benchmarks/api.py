"""The control plane: reads from a full Postgres."""

import argparse
import http.client
import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psycopg

from benchmarks.meter import cpu_seconds
from feddag.api.migration import open_database
from feddag.api.settings import Settings
from feddag.server.certificates import create_authority
from feddag.server.stack import free_port
from tests.api.hub import EXECUTOR_SECRET
from tests.api.processes import ADMIN_TOKEN, serve
from tests.postgres import Postgres

RUNS, ROUNDS_EACH = 10_000, 100
CONNECTIONS = 8
# A run ended every 10 s, so /metrics holds as many just-finished runs as it ever does.
FILL = f"""
INSERT INTO runs (id, name, strategy, status, owner, request, spec, latest, attempt, rounds, edges,
                  last_event, bytes, journal_bytes, created_at, queued_at, started_at,
                  progressed_at, finished_at)
SELECT lpad(to_hex(n), 16, '0'), 'run ' || n, 'GS_FedDAG', 'succeeded', 'admin', '{{}}', '{{}}',
       '{{"round": 100, "h": 1e-9, "rho": 1e6, "alpha": 3, "loss": 5, "edges": 20,
          "seconds": 0.5, "bytes": 4000}}', 1, {ROUNDS_EACH}, 20, {ROUNDS_EACH}, 400000, 0,
       t, t, t, t, t
FROM generate_series(1, {RUNS}) n, LATERAL (SELECT now() - ({RUNS} - n) * interval '10 s' t) _;
INSERT INTO rounds (run_id, round, event, created_at, phase, h, rho, alpha, loss, edges, seconds,
                    bytes)
SELECT id, r, r, now(), 'train', random(), random(), random(), random(), 20, random(), 4000
FROM runs, generate_series(1, {ROUNDS_EACH}) r ORDER BY number, r;
ANALYZE;
"""
READS: dict[str, Callable[[int], str]] = {
    "100 runs, from anywhere in the list": lambda n: f"/v1/runs?cursor={max(n, 101)}",
    "100 rounds of any run": lambda n: f"/v1/runs/{n:016x}/rounds",
    "one run": lambda n: f"/v1/runs/{n:016x}",
    "`/metrics`": lambda _: "/metrics",
}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="for each figure")
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        reads(Path(folder), options.seconds)


def reads(folder: Path, seconds: float) -> None:
    with Postgres() as postgres:
        url, port = postgres.create_database(), free_port()
        open_database(Settings(database_url=url), upgrade=True).close()
        with psycopg.connect(url) as connection:
            connection.execute(FILL)
        with serve(
            port,
            database_url=url,
            ca_file=create_authority(folder),
            superlink=f"127.0.0.1:{free_port()}",
            executor_secret=EXECUTOR_SECRET,
        ) as server:
            print(f"| Read | p95 ms, 1 connection | Reads/s, {CONNECTIONS} | API CPU ms |")
            print("|---|---|---|---|")
            for name, path in READS.items():
                p95 = 1000 * np.percentile(_ask(port, path, seconds), 95)
                before = cpu_seconds(server.pid)
                with ThreadPoolExecutor(CONNECTIONS) as pool:
                    work = [pool.submit(_ask, port, path, seconds) for _ in range(CONNECTIONS)]
                count = sum(len(part.result()) for part in work)
                cpu = 1000 * (cpu_seconds(server.pid) - before) / count
                print(f"| {name} | {p95:.1f} | {count / seconds:.0f} | {cpu:.2f} |", flush=True)


def _ask(port: int, path: Callable[[int], str], seconds: float) -> list[float]:
    """Time requests on one connection, with a client that leaves the CPU to the server."""
    times, deadline = [], time.perf_counter() + seconds
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        while (started := time.perf_counter()) < deadline:
            connection.request("GET", path(random.randint(1, RUNS)), headers=headers)
            response = connection.getresponse()
            body = response.read()
            assert response.status == 200 and len(body) > 200, body
            times.append(time.perf_counter() - started)
    return times
