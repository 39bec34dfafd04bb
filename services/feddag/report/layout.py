"""A layered drawing, left to right (after Sugiyama, Tagawa and Toda 1981).

An edge that spans several columns gets a waypoint in each, which keeps it clear of the variables
there. Variables and waypoints are both called stops.
"""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from feddag.report.bands import Band, Columns, assign_columns
from feddag.report.drawing import LINE_HEIGHT, Point, text_width, wrapped

MARGIN, HEADING = 14.0, 26.0
NODE_HEIGHT, TALLEST_NODE, PORT_SPACING, NODE_GAP, PADDING = 26.0, 64.0, 8.0, 12.0, 9.0
# Past this many waypoints no single edge can be followed anyway, and edges go straight.
MAX_WAYPOINTS = 12_000
SWEEPS = 12


@dataclass(frozen=True)
class Place:
    """A variable's box, by its centre."""

    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Placement:
    width: float
    height: float
    places: dict[int, Place]
    routes: dict[tuple[int, int], list[Point]]
    """For each edge, under both orders of its ends, the points from the first to the second."""
    bands: list[tuple[Band, float, float]]
    """Each with its left and right."""


def lay_out(
    dag: np.ndarray,
    variables: Sequence[str],
    tiers: Sequence[Sequence[str]],
    unexamined: Collection[str] = (),
) -> Placement:
    columns = assign_columns(dag, variables, tiers, unexamined)
    column_of, chains = _chains(dag, columns)
    links = np.array([link for chain in chains for link in itertools.pairwise(chain)], dtype=int)
    links = links.reshape(-1, 2)
    layers = [np.flatnonzero(column_of == column) for column in range(column_of.max() + 1)]

    size = len(variables)
    ports = np.maximum(*(np.bincount(ends, minlength=len(column_of)) for ends in links.T))
    widths, heights = np.array([node_size(name) for name in variables]).T
    heights = np.maximum(heights, np.minimum(PORT_SPACING * (ports[:size] + 0.5), TALLEST_NODE))
    lane = 9.0 if len(column_of) < 500 else 3.0
    room = np.concatenate([heights + NODE_GAP, np.full(len(column_of) - size, lane)])
    y = _heights(_untangle(layers, links, room), links, room)
    placed = column_of >= 0
    if placed.any():
        y += MARGIN + HEADING * bool(columns.bands[0].stage.label) - (y - room / 2)[placed].min()

    spans, bands = _spans(columns, widths, layers, np.abs(np.diff(y[links])).ravel())
    places = {
        node: Place(sum(spans[column]) / 2, y[node], widths[node], heights[node])
        for node, column in columns.of.items()
    }
    return Placement(
        width=bands[-1][2] + MARGIN if bands else 0,
        height=(y + room / 2)[placed].max(initial=0) + MARGIN,
        places=places,
        routes=_routes(chains, places, [spans[c] if c >= 0 else (0, 0) for c in column_of], y),
        bands=bands,
    )


def node_size(name: str) -> Point:
    lines = wrapped(name)
    width = max(map(text_width, lines)) + 2 * PADDING
    return max(width, 34), NODE_HEIGHT + LINE_HEIGHT * (len(lines) - 1)


def _chains(dag: np.ndarray, columns: Columns) -> tuple[np.ndarray, list[list[int]]]:
    """Return each stop's column, -1 for none, and each edge's stops from left to right."""
    column_of = [columns.of.get(node, -1) for node in range(len(dag))]
    edges = [sorted(edge, key=column_of.__getitem__) for edge in np.argwhere(dag).tolist()]
    crossed = [range(column_of[left] + 1, column_of[right]) for left, right in edges]
    if sum(map(len, crossed)) > MAX_WAYPOINTS:
        return np.array(column_of), edges
    chains = []
    for (left, right), between in zip(edges, crossed, strict=True):
        chains.append([left, *range(len(column_of), len(column_of) + len(between)), right])
        column_of += between
    return np.array(column_of), chains


def _pull(y: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Return the mean height of the stops that link to each stop, or its own where none does."""
    counts = np.bincount(links[:, 1], minlength=len(y))
    totals = np.bincount(links[:, 1], y[links[:, 0]], minlength=len(y))
    return np.where(counts > 0, totals / np.maximum(counts, 1), y)


def _untangle(layers: list[np.ndarray], links: np.ndarray, room: np.ndarray) -> list[np.ndarray]:
    """Sort each column by its neighbours' heights, sweeping to and fro; keep the best order."""
    y = np.zeros(len(room))
    for layer in layers:
        y[layer] = _packed(y[layer], room[layer])
    entering = [links[np.isin(links[:, 1], layer)] for layer in layers]
    leaving = [links[np.isin(links[:, 0], layer), ::-1] for layer in layers]
    best, fewest = list(layers), np.inf
    for sweep in range(SWEEPS):
        forwards = sweep % 2 == 0
        for column in range(len(layers))[:: 1 if forwards else -1]:
            wanted = _pull(y, (entering if forwards else leaving)[column])
            layer = layers[column][wanted[layers[column]].argsort(kind="stable")]
            layers[column], y[layer] = layer, _packed(wanted[layer], room[layer])
        crossings = sum(_crossings(y[group]) for group in entering)
        if crossings < fewest:
            best, fewest = list(layers), crossings
    return best


def _crossings(ends: np.ndarray) -> int:
    left, right = ends[:: 1 + len(ends) // 1000].T  # an estimate will do for a crowded column
    return int(((left[:, None] < left) & (right[:, None] > right)).sum())


def _heights(layers: list[np.ndarray], links: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Move stops towards their neighbours on both sides, without changing their order."""
    y = np.zeros(len(room))
    both_ways = np.concatenate([links, links[:, ::-1]])
    for sweep in range(2 * SWEEPS):
        # Alternate columns, since neighbours that move at once would swap heights for ever.
        wanted = _pull(y, both_ways)
        for layer in layers[sweep % 2 :: 2]:
            y[layer] = _packed(wanted[layer], room[layer])
    return y


def _packed(wanted: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Return the heights nearest to `wanted` that keep the order and overlap nowhere.

    Less the room taken above each stop, this is isotonic regression: pool adjacent violators.
    """
    offsets = room.cumsum() - room / 2
    means: list[float] = []
    sizes: list[int] = []
    for mean in (wanted - offsets).tolist():
        size = 1
        while means and means[-1] > mean:
            above = sizes.pop()
            mean = (means.pop() * above + mean * size) / (above + size)
            size += above
        means.append(mean)
        sizes.append(size)
    return np.repeat(means, sizes) + offsets


def _spans(
    columns: Columns, widths: np.ndarray, layers: list[np.ndarray], climbs: np.ndarray
) -> tuple[list[Point], list[tuple[Band, float, float]]]:
    """Return the left and right of each column, and of each band."""
    # Steep edges need more room between columns to stay apart.
    gap = float(np.clip(40 + climbs.sum() / max(len(climbs), 1) / 1.5, 60, 220))
    spans, bands = [], []
    x = MARGIN
    for band in columns.bands:
        start = x
        inset = gap / 2 - 3 if band.stage.label else 0
        x += inset
        for layer in layers[band.first : band.last + 1]:
            width = widths[layer[layer < len(widths)]].max(initial=0)
            if band.first == band.last:
                width = max(width, text_width(band.stage.label) + 2 * (PADDING - inset))
            spans.append((x, x + width))
            x += width + gap
        bands.append((band, start, x - gap + inset))
        x -= inset
    return spans, bands


def _routes(
    chains: list[list[int]], places: dict[int, Place], spans: list[Point], y: np.ndarray
) -> dict[tuple[int, int], list[Point]]:
    """Run each edge level through the columns, from a port of its own at either end."""
    starts = _ports([(chain[0], y[chain[1]]) for chain in chains], places)
    ends = _ports([(chain[-1], y[chain[-2]]) for chain in chains], places)
    routes = {}
    for (left, *between, right), start, end in zip(chains, starts, ends, strict=True):
        points = [(places[left].x + places[left].width / 2, start), (spans[left][1], start)]
        points += [(x, y[stop]) for stop in between for x in spans[stop]]
        points += [(spans[right][0], end), (places[right].x - places[right].width / 2, end)]
        routes[left, right], routes[right, left] = points, points[::-1]
    return routes


def _ports(ends: list[tuple[int, float]], places: dict[int, Place]) -> list[float]:
    """Spread each variable's edges along its side, in the order of the heights they go to."""
    ports = [0.0] * len(ends)
    ranked = sorted(range(len(ends)), key=ends.__getitem__)
    for node, group in itertools.groupby(ranked, key=lambda edge: ends[edge][0]):
        edges = list(group)
        step = min(PORT_SPACING + 1, (places[node].height - 4) / len(edges))
        for rank, edge in enumerate(edges):
            ports[edge] = places[node].y + (rank - (len(edges) - 1) / 2) * step
    return ports
