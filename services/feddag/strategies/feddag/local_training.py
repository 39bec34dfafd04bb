"""The site half: a round of Adam steps from the shared parameters, and the update to send."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import torch

from feddag.errors import Refusal
from feddag.federation.codec import Arrays
from feddag.federation.interface import SiteData
from feddag.strategies.feddag.linear import MAX_GAPPY_ROWS, LinearModel, covariance_root
from feddag.strategies.feddag.networks import NetworkModel, NetworkRows
from feddag.strategies.feddag.rows import Rows, site_rows
from feddag.strategies.feddag.structure import Coefficients, Gates, Penalty

if TYPE_CHECKING:
    from feddag.strategies.feddag.queries import LocalSteps

STATE = ("parameters", "mean", "square", "steps", "unsent")
MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8  # Adam's, from Kingma and Ba (2015)
# Adam would scale up the faint gradient behind a shut gate, and those weights would run away.
NETWORK_EPSILON = 3e-3


def train_round(query: "LocalSteps", site: SiteData) -> Arrays:
    """Return this site's term of the sum, or only a flag if the steps overflowed."""
    design, rows = query.design, site_rows(site, query.design.layout)
    state = _resume(query, site, rows)
    reply = {name: np.zeros(field.shape) for name, field in query.fields(site.consortium).items()}
    if site.name not in query.selected:
        return reply

    random = np.random.default_rng([design.seed, rows.fingerprint, query.number])
    usable = rows.usable(query.parents)
    device = _device(query.device)
    with _steady_arithmetic():
        live = {name: torch.tensor(state[name], device=device) for name in STATE[:3]}
        live["parameters"][design.sent] = torch.as_tensor(query.shared, device=device)
        model, penalty = _model(query, site, rows, usable, live["parameters"], random)
        loss = _descend(query, model, penalty, int(state["steps"]), **live)
    after = {name: tensor.cpu().numpy() for name, tensor in live.items()}
    if not (math.isfinite(loss) and all(np.isfinite(array).all() for array in after.values())):
        return reply | {"diverged": np.ones(1)}

    share = site.table.rows / query.selected_rows
    owed = share * (after["parameters"][design.sent].astype(float) - query.shared) + state["unsent"]
    room, quantum = query.quantiser(site.consortium)
    update = np.rint(owed / quantum).clip(-room, room)
    # Error feedback: what rounding and clipping took off now is sent in later rounds.
    after |= {"unsent": owed - update * quantum, "steps": state["steps"] + query.steps}
    site.state.update({f"training-{name}": after[name] for name in STATE})
    informed = usable.sum(axis=1)[: len(reply["informed"])] > 0
    return reply | {"update": update, "loss": np.array([share * loss]), "informed": informed}


def _resume(query: "LocalSteps", site: SiteData, rows: Rows) -> Arrays:
    """Return the private state to train from, after the checkpoint that the query asks for."""
    design = query.design
    if query.checkpoint == "begin":
        own = [] if design.networks and design.networks.shared else [rows.fingerprint]
        parameters = design.fresh_parameters(np.random.default_rng([design.seed, *own]))
        zeros = np.zeros_like(parameters)
        fresh = (parameters, zeros, zeros, np.zeros((), np.int64), np.zeros(len(design.sent)))
        state = dict(zip(STATE, fresh, strict=True))
    else:
        source = "checkpoint" if query.checkpoint == "restore" else "training"
        state = {name: site.state[f"{source}-{name}"] for name in STATE}
    for name, array in state.items():
        site.state[f"training-{name}"] = array
        if query.checkpoint in ("begin", "keep"):
            site.state[f"checkpoint-{name}"] = array
    return state


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise Refusal("device", f"key 'device': there is no {name} here; use 'cpu' or 'auto'")
    return device


@contextmanager
def _steady_arithmetic() -> Iterator[None]:
    """One thread, so that rounding is free of the machine's size, and no slow subnormals."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode(), np.errstate(all="ignore"):
            yield
    finally:
        torch.set_flush_denormal(False)


def _model(
    query: "LocalSteps",
    site: SiteData,
    rows: Rows,
    usable: np.ndarray,
    parameters: torch.Tensor,
    random: np.random.Generator,
) -> tuple[LinearModel | NetworkModel, Penalty]:
    design = query.design
    key = (rows, design.published, design.networks)
    if design.networks:
        gates = Gates(design)
        scaled = site.remember("training rows", key, lambda: NetworkRows.of(design, rows))
        networks = NetworkModel(gates, scaled, usable, parameters, random, query.strictness)
        return networks, Penalty(gates, query.rho, query.alpha)
    structure = Coefficients(design)
    if usable.all() and rows.observed.all():
        root = site.remember("training rows", key, lambda: covariance_root(rows))
        linear = LinearModel(structure, root, None, parameters)
    else:
        drawn = random.permutation(rows.count)[:MAX_GAPPY_ROWS]
        columns = site.remember("centred rows", key, rows.centred)[:, drawn]
        linear = LinearModel(structure, columns, usable[:, drawn][design.owners], parameters)
    return linear, Penalty(structure, query.rho, query.alpha)


def _descend(
    query: "LocalSteps",
    model: LinearModel | NetworkModel,
    penalty: Penalty,
    steps_before: int,
    parameters: torch.Tensor,
    mean: torch.Tensor,
    square: torch.Tensor,
) -> float:
    """Take the round's Adam steps in place, and return their mean loss."""
    rates = parameters.new_tensor(query.rates(np.arange(len(parameters))))
    epsilon = torch.full_like(rates, EPSILON)
    if not query.design.published:
        epsilon[query.design.graph_size :] = NETWORK_EPSILON
    total = parameters.new_zeros(())
    for step in range(steps_before + 1, steps_before + query.steps + 1):
        total += model.differentiate(penalty)
        mean.lerp_(model.gradient, 1 - MEAN_DECAY)
        square.mul_(SQUARE_DECAY).addcmul_(model.gradient, model.gradient, value=1 - SQUARE_DECAY)
        unbiasing = math.sqrt(1 - SQUARE_DECAY**step)
        step_sizes = rates / square.sqrt().div_(unbiasing).add_(epsilon)
        parameters.addcmul_(mean, step_sizes, value=-1 / (1 - MEAN_DECAY**step))
        model.shrink(step_sizes)
    return float(total) / query.steps
