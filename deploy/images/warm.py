"""Compile the search kernels into NUMBA_CACHE_DIR, by small runs that call them all."""

import feddag

SMALL = {"dataset": "simulation", "num_nodes": 6, "num_clients": 2, "num_samples": 300}

for data in ({"sem_type": "gp"}, {"discrete_share": 0.5}, {"missing_share": 0.2}):
    for mechanisms in ("auto", "per-site"):
        feddag.discover(mechanisms=mechanisms, **SMALL, **data)
