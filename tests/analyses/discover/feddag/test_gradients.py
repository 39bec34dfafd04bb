"""The written-out gradients against autograd, on objectives that are stated afresh."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, leaky_relu

from feddag.analyses.discover.feddag.adam import Adam
from feddag.analyses.discover.feddag.batches import Batches
from feddag.analyses.discover.feddag.gated import GatedModel
from feddag.analyses.discover.feddag.linear import LinearModel, covariance_root
from feddag.analyses.discover.feddag.network_rows import NetworkRows
from feddag.analyses.discover.feddag.networks import MaskedNetworks
from feddag.analyses.discover.feddag.planning import make_design
from feddag.analyses.discover.feddag.recipe import resolve
from feddag.analyses.discover.feddag.rows import site_rows
from feddag.analyses.discover.feddag.start import Beginning
from feddag.analyses.discover.feddag.structure import Coefficients, Gates, Penalty
from tests.analyses.discover.feddag.studies import GS, LINEAR, collider, watched_study

RHO, ALPHA = 0.3, 0.2


def one_site(frame, **keys):
    keys |= {"warm_start": False, "forbidden": [["a", "b"]], "exact": True}
    study, link = watched_study([frame], **keys)
    recipe = resolve(study.spec, frame.shape[1], study.consortium)
    design = make_design(study, recipe, Beginning.from_nothing(study))
    site = link.sites[0].data(study.consortium)
    drawn = np.random.default_rng(0).normal(0, 0.4, design.graph_size + design.network_size)
    return design, site_rows(site, study.layout), torch.tensor(drawn)


def as_matrix(design, graph):
    size = design.size if design.networks else len(design.owners)
    return graph.new_zeros(size, size).index_put(tuple(map(torch.tensor, design.entries)), graph)


def lagrangian(adjacency):
    h = torch.matrix_exp(adjacency).trace() - len(adjacency)
    return ALPHA * h + RHO * h**2 / 2


def network_outputs(design, parameters, mask, columns, variable):
    """One variable's network, alone, on rows x columns."""
    sizes = [design.graph_size, *map(np.prod, design.network_shapes)]
    layers = zip(parameters.split(sizes)[1:], design.network_shapes, strict=True)
    own = [flat.view(shape)[variable] for flat, shape in layers]
    inputs = np.flatnonzero(design.candidates[design.owners, variable])
    values = columns[:, inputs] * mask[design.owners[inputs], variable]
    values = values @ own[0][:, : len(inputs)].T + own[1].T
    for weight, bias in zip(own[2::2], own[3::2], strict=True):
        values = leaky_relu(values, 0.05) @ weight.T + bias.T
    return values


def test_the_published_linear_objective():
    frame = collider(0, 60) * [1, 2, 0.5, 3, 1]
    design, rows, graph = one_site(frame, strategy=LINEAR, preset="paper")
    model = LinearModel(Coefficients(design), covariance_root(rows), None, graph.clone())
    loss = model.differentiate(Penalty(model.structure, RHO, ALPHA))

    x = torch.tensor((frame - frame.mean())[list(design.layout.names)].to_numpy())
    w = as_matrix(design, graph.requires_grad_())
    squares = (x - x @ w).square().sum() / (2 * len(x))
    (squares + 0.1 * w.abs().sum() + lagrangian(w * w)).backward()
    assert loss == pytest.approx(squares.item())
    np.testing.assert_allclose(model.gradient, graph.grad, atol=1e-9)


def test_the_published_objective_of_the_networks():
    frame = collider(0, 60, curved=True) * 2 + 1
    design, rows, parameters = one_site(frame, strategy=GS, preset="paper", gumbel=False)
    table, batches = NetworkRows.of(design, rows), Batches(60, 0, np.arange(60)[None])
    networks = MaskedNetworks(design, table, rows.observed, parameters.clone(), batches)
    model = GatedModel(Gates(design), networks, np.random.default_rng(0), 1)
    model.differentiate(Penalty(model.structure, RHO, ALPHA))

    x = torch.tensor(frame[list(design.layout.names)].to_numpy())
    mask = as_matrix(design, (parameters.requires_grad_()[: design.graph_size] / 0.2).sigmoid())
    fitted = torch.cat([network_outputs(design, parameters, mask, x, j) for j in range(5)], 1)
    ((x - fitted).square().sum() / (2 * len(x)) + 0.01 * mask.sum() + lagrangian(mask)).backward()
    np.testing.assert_allclose(model.gradient, parameters.grad, rtol=1e-4, atol=1e-5)


def test_the_likelihood_of_a_mixed_table_with_gaps():
    frame = collider(0, 120, curved=True)
    frame["b"] = np.array(["low", "middle", "high"])[np.digitize(frame.b, [-0.5, 0.5])]
    frame["e"] = np.where(frame.e > 0, "yes", "no")
    frame.loc[:20, "c"] = frame.loc[100:, "b"] = np.nan
    design, rows, parameters = one_site(frame, strategy=GS)
    table, usable = NetworkRows.of(design, rows), rows.usable(np.triu(design.candidates))
    batches = Batches(120, 0, np.arange(120)[None])
    networks = MaskedNetworks(design, table, usable, parameters.clone(), batches)
    mask = torch.linspace(0.1, 1, design.graph_size, dtype=torch.float64)
    losses, by_mask = networks.backpropagate(mask.numpy())

    columns, targets = (torch.tensor(x.T).double() for x in (table.inputs, table.targets))
    matrix, expected = as_matrix(design, mask.requires_grad_()), []
    parameters.requires_grad_()
    for j, (levels, kept) in enumerate(zip(design.levels, usable, strict=True)):
        outputs = network_outputs(design, parameters, matrix, columns[kept], j)
        expected.append(
            cross_entropy(outputs[:, :levels], targets[kept, j].long())
            if levels
            else ((outputs[:, 0] - targets[kept, j]).square().mean() + 1e-4).log() / 2
        )
    sum(expected).backward()
    np.testing.assert_allclose(losses, [loss.item() for loss in expected], atol=1e-9)
    np.testing.assert_allclose(by_mask, mask.grad, atol=1e-9)
    np.testing.assert_allclose(networks.gradient, parameters.grad, atol=1e-9)


def test_fitting_rows_alone_train_the_networks_and_judging_rows_alone_the_mask():
    design, rows, parameters = one_site(collider(0, 60, curved=True), strategy=GS, preset="paper")
    table, mask = NetworkRows.of(design, rows), np.linspace(0.1, 1, design.graph_size)

    def gradients(batch, judging=0):
        batches = Batches(len(batch) - judging, judging, batch[None])
        networks = MaskedNetworks(design, table, rows.observed, parameters, batches)
        return networks.backpropagate(mask)[1], networks.gradient

    by_mask, by_networks = gradients(np.arange(60), judging=20)
    np.testing.assert_allclose(by_mask, gradients(np.arange(40, 60))[0], atol=1e-12)
    np.testing.assert_allclose(by_networks, gradients(np.arange(40))[1] * 40 / 60, atol=1e-12)


def test_the_steps_are_those_of_adamw():
    start, rate, decay = torch.linspace(-1, 2, 7, dtype=torch.float64), 0.05, 0.4
    ours, theirs = start.clone(), start.clone().requires_grad_()
    model = SimpleNamespace(gradient=torch.zeros_like(ours), shrink=lambda _: None)
    model.differentiate = lambda _: float(torch.cos(ours, out=model.gradient).sum())
    adam = Adam(np.full(7, rate), np.full(7, 1e-3), 0.99, np.full(7, 1 - rate * decay))
    mean, square = torch.zeros(2, 7, dtype=torch.float64)
    for steps in (range(1, 4), range(4, 21)):
        adam.descend(model, None, steps, ours, mean, square)

    optimiser = torch.optim.AdamW([theirs], rate, (0.9, 0.99), 1e-3, decay)
    for _ in range(20):
        theirs.grad = theirs.detach().cos()
        optimiser.step()
    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-12)
