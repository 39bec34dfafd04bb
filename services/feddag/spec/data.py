"""Keys that describe generated data."""

from typing import Literal

from feddag.spec.keys import Keys, key

Nonlinear = Literal["mlp", "mim", "gp", "gp-add", "quadratic"]


class DataKeys(Keys):
    dataset: str | None = key(None, "`simulation`, a benchmark network's name, or a BIF file.")
    num_clients: int = key(2, "Sites to generate, or to split one file into.", ge=1, le=200)
    partition_scheme: Literal["equal", "unequal"] = key("equal", "How rows are dealt to sites.")
    num_samples: int = key(10000, "Rows per site.", ge=1)
    num_nodes: int = key(10, "Variables.", ge=2)
    sem_type: Literal["linear"] | Nonlinear = key("linear", "The causal mechanism.")
    graph_seed: int = key(42, "Seeds the graph.", ge=0)
    data_seed: int = key(2022, "Seeds the rows.", ge=0)
