"""The site half: a round of Adam steps from the shared parameters, and the update to send."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from feddag.analyses.discover.feddag.adam import Adam
from feddag.analyses.discover.feddag.batches import Batches
from feddag.analyses.discover.feddag.design import Design
from feddag.analyses.discover.feddag.gated import GatedModel
from feddag.analyses.discover.feddag.linear import MAX_GAPPY_ROWS, LinearModel, covariance_root
from feddag.analyses.discover.feddag.network_rows import NetworkRows
from feddag.analyses.discover.feddag.networks import MaskedNetworks
from feddag.analyses.discover.feddag.requests import Appraisal, Steps
from feddag.analyses.discover.feddag.rows import TrainingRows, site_rows
from feddag.analyses.discover.feddag.structure import Coefficients, Gates, Penalty
from feddag.disclosure.labels import label, numbered
from feddag.disclosure.terms import Computed, Public, Sums, Terms, Votes
from feddag.errors import Refusal
from feddag.federation.codec import Arrays
from feddag.federation.interface import SiteData

STATE = ("parameters", "mean", "square", "steps", "unsent")
NEAR_ZERO = 0.1


def train_round(query: Steps, site: SiteData) -> Terms:
    """Return this site's term of the sum, or a flag if the steps overflowed."""
    design, rows = query.design, site_rows(site, query.design.layout)
    state = _resume(query, site, rows)
    fields, protection = query.fields(site.consortium), site.protection
    reply: Terms = {name: Public(np.zeros(field.shape)) for name, field in fields.items()}
    if site.name not in query.selected:
        return reply

    random = np.random.default_rng([design.seed, rows.fingerprint, query.number])
    usable = rows.usable(query.parents)
    device = _device(query.device)
    with _steady_arithmetic():
        live = {name: torch.tensor(state[name], device=device) for name in STATE[:3]}
        live["parameters"][design.sent] = torch.as_tensor(query.shared, device=device)
        model: LinearModel | GatedModel
        if design.networks:
            batches = Batches.for_training(design, rows.count, query.steps, random)
            networks = _networks(design, site, usable, live["parameters"], batches)
            model = GatedModel(Gates(design), networks, random, query.strictness)
        else:
            model = _linear_model(design, site, usable, live["parameters"], random)
        first = int(state["steps"]) + 1
        penalty = Penalty(model.structure, query.rho, query.alpha)
        loss = _adam(query, site).descend(model, penalty, range(first, first + query.steps), **live)
    room, quantum = query.quantiser(site.consortium)
    after = {name: tensor.cpu().numpy() for name, tensor in live.items()}
    if not (math.isfinite(loss) and all(np.isfinite(array).all() for array in after.values())):
        # The round is void. Zeros here could leave another site's update alone in the sum.
        cover = protection.random("cover", query.number).integers(-room, room, len(quantum))
        return reply | {"diverged": Votes([True]), "update": Public(cover)}

    share = site.table.rows / query.selected_rows
    owed = share * (after["parameters"][design.sent].astype(float) - query.shared) + state["unsent"]
    update = np.rint(owed / quantum).clip(-room, room)
    # Error feedback: what rounding and clipping took off now is sent in later rounds.
    after |= {"unsent": owed - update * quantum, "steps": state["steps"] + query.steps}
    site.state.update({f"training-{name}": after[name] for name in STATE})
    informed = usable.sum(axis=1)[: fields["informed"].shape[0]] > 0
    # The rows have their weights and noise already. This is for what the steps may have amplified.
    labels, patient = (
        numbered(label("step", query.number), 1 + len(update)),
        1 / protection.patients,
    )
    reach = query.rates(design.sent) * query.steps
    if not design.networks:
        # Noise on a coefficient that the penalties hold at zero would keep the graph cyclic, and
        # the growing penalty would then shrink the true edges.
        reach = reach * (np.abs(after["parameters"][design.sent]) / NEAR_ZERO).clip(max=1)
    moved = Sums(update, labels[1:], patient * reach / quantum)
    return reply | {
        "update": Computed(lambda noisy: np.rint(noisy).clip(-room, room), moved),
        "loss": Sums([share * loss], labels[:1], patient * math.sqrt(design.size)),
        "informed": Votes(informed),
    }


def appraise_edges(query: Appraisal, site: SiteData) -> Terms:
    """Return what each edge gains and costs in this site's own networks, weighted by its rows."""
    design = query.design
    usable = site_rows(site, design.layout).usable(query.parents)
    with _steady_arithmetic():
        parameters = torch.tensor(site.state["training-parameters"])
        batches = Batches.held_out(design, usable.shape[1])
        networks = _networks(design, site, usable, parameters, batches)
        model = GatedModel(Gates(design), networks, np.random.default_rng(0), 1)
        gains, prices = model.appraise(query.edges[design.entries])
    share, most = site.table.rows / site.consortium.rows, query.MOST_NATS / 2
    pairs = np.add.outer(design.layout.labels, numbered(design.layout.labels, 1)[:, 0])[query.edges]
    labels, size = numbered(pairs, 2), min(1 / site.protection.patients, most / 100)
    return {
        "gains": Sums(share * gains.clip(-most, most), labels[:, 0], size),
        "prices": Sums(share * prices.clip(0, most), labels[:, 1], size),
    }


def _resume(query: Steps, site: SiteData, rows: TrainingRows) -> Arrays:
    """Return the private state to train from, after the checkpoint that the query asks for."""
    design = query.design
    if query.checkpoint == "begin":
        own = [] if design.shares_networks else [rows.fingerprint]
        parameters = design.fresh_parameters(np.random.default_rng([design.seed, *own]))
        zeros = np.zeros_like(parameters)
        fresh = (parameters, zeros, zeros, np.zeros((), np.int64), np.zeros(len(design.sent)))
        state = dict(zip(STATE, fresh, strict=True))
    else:
        source = "checkpoint" if query.checkpoint == "restore" else "training"
        state = {name: site.state[f"{source}-{name}"] for name in STATE}
    if query.checkpoint == "keep" and design.published and design.networks:
        # A new subproblem. At d = 40 the first one's penalty has gradients 1e5 times the data's,
        # and Adam's memory of them would keep every gate shut for good.
        state |= {name: np.zeros_like(state[name]) for name in ("mean", "square", "steps")}
    for name, array in state.items():
        site.state[f"training-{name}"] = array
        if query.checkpoint in ("begin", "keep"):
            site.state[f"checkpoint-{name}"] = array
    return state


def _adam(query: Steps, site: SiteData) -> Adam:
    design = query.design
    rates = query.rates(np.arange(design.graph_size + design.network_size))
    return Adam.of(
        design, rates, site.consortium.rows if design.shares_networks else site.table.rows
    )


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


def _networks(
    design: Design, site: SiteData, usable: np.ndarray, parameters: torch.Tensor, batches: Batches
) -> MaskedNetworks:
    rows = site_rows(site, design.layout)
    key = (rows, design.published)
    scaled = site.remember("network rows", key, lambda: NetworkRows.of(design, rows))
    return MaskedNetworks(design, scaled, usable, parameters, batches)


def _linear_model(
    design: Design,
    site: SiteData,
    usable: np.ndarray,
    parameters: torch.Tensor,
    random: np.random.Generator,
) -> LinearModel:
    rows = site_rows(site, design.layout)
    if rows.observed.all():
        root = site.remember("covariance root", rows, lambda: covariance_root(rows))
        return LinearModel(Coefficients(design), root, None, parameters)
    drawn = random.permutation(rows.count)[:MAX_GAPPY_ROWS]
    columns = site.remember("centred rows", rows, rows.centred)[:, drawn]
    return LinearModel(
        Coefficients(design), columns, (usable * rows.weights)[:, drawn][design.owners], parameters
    )
