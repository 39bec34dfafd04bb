// Where a view's variables and links go. The file's figures are laid out by layout.py; a view
// changes with each control and with the width of the screen, so it is arranged here.
//
// An arrangement has a `width` and a `height`, `boxes` by variable, `routes` by link (the points
// from `a` to `b`), `headings` and `bands`.

import { groupsAround, otherEnd, variablesIn } from "./views.js";

export const LINE = 15;
export const FONT = "12.5px system-ui, sans-serif";
const [MARGIN, HEADING, ROW_GAP, PORT, LANE] = [14, 26, 10, 9, 8];
const MOST_WAYPOINTS = 4000; // past this no single link can be followed, and all go straight
const [SWEEPS, TALLEST] = [16, 72];
const GRAVITY = 0.04; // a weak pull to the middle, or parts that no link joins would drift apart

const ruler = document.createElement("canvas").getContext("2d");
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

function widthOf(text) {
  ruler.font = FONT;
  return ruler.measureText(text).width;
}

/** A box, with `x` at its left and `y` at its middle. */
function boxOf(variable) {
  const width = Math.max(largest(variable.lines.map(widthOf)) + 20, 38);
  return { width, height: 13 + LINE * variable.lines.length, y: 0 };
}

/** Stages from left to right, and within each, causes before their effects. */
export function inLayers(links, stages, alone = []) {
  const variables = variablesIn([...links, ...alone.map((own) => ({ a: own, b: own }))]);
  const boxes = new Map(variables.map((variable) => [variable, boxOf(variable)]));
  const spans = assignColumns(variables, links, boxes, stages);
  const columns = Array.from({ length: (spans.at(-1)?.last ?? -1) + 1 }, () => []);
  for (const box of boxes.values()) columns[box.column].push(box);
  const chains = chainsOf(links, boxes, columns);
  untangle(columns, [...chains.values()]);

  const stops = columns.flat();
  const top = MARGIN + HEADING * spans.some((span) => span.stage.label);
  const shift = top - stops.reduce((least, stop) => Math.min(least, stop.y - stop.height / 2), Infinity);
  for (const stop of stops) stop.y += shift;
  const gap = Math.min(44 + links.length / 2, 150);
  const [bands, headings] = [[], []];
  let x = 0;
  for (const { stage, first, last } of spans) {
    const start = x;
    for (const column of columns.slice(first, last + 1)) {
      const heading = first === last ? 1.1 * widthOf(stage.label) - gap + 16 : 0;
      const room = largest([heading, ...column.map((stop) => stop.width)]);
      for (const stop of column) {
        Object.assign(stop, { x: x + (gap + room - stop.width) / 2, span: [x + gap / 2, x + gap / 2 + room] });
      }
      x += room + gap;
    }
    if (stage.shaded) bands.push({ x: start + 3, width: x - start - 6 });
    if (stage.label) headings.push({ x: (start + x) / 2, y: MARGIN + 6, text: stage.label });
  }
  const height = largest(stops.map((stop) => stop.y + stop.height / 2)) + MARGIN;
  return { width: x, height, boxes, routes: routesOf(chains), headings, bands };
}

function assignColumns(variables, links, boxes, stages) {
  const spans = [];
  for (const stage of stages) {
    const members = variables.filter((variable) => variable.stage === stage);
    if (!members.length) continue;
    const first = (spans.at(-1)?.last ?? -1) + 1;
    const inner = links.filter((link) => link.a.stage === stage && link.b.stage === stage);
    const pairs = inner.map(({ a, b }) => (a.index < b.index ? [a, b] : [b, a]));
    const columnsOf = (variable, end) =>
      pairs.filter((pair) => pair[1 - end] === variable).map((pair) => boxes.get(pair[end]).column);
    for (const own of members) boxes.get(own).column = largest([first, ...columnsOf(own, 0).map((c) => c + 1)]);
    spans.push({ stage, first, last: largest(members.map((own) => boxes.get(own).column)) });
    // One with more effects than causes moves up to them, which shortens the links in total.
    for (const own of members.reverse()) {
      const after = columnsOf(own, 1);
      if (after.length > columnsOf(own, 0).length) boxes.get(own).column = Math.min(...after) - 1;
    }
  }
  return spans;
}

/** Each link's stops from `a` to `b`. A waypoint keeps it clear of the boxes of a column. */
function chainsOf(links, boxes, columns) {
  const ends = links.map((link) => [boxes.get(link.a), boxes.get(link.b)]);
  const crossed = sum(ends.map(([a, b]) => Math.abs(a.column - b.column) - 1));
  const height = crossed > 400 ? LANE / 3 : LANE;
  const chain = ([a, b]) => {
    const [stops, step] = [[a], Math.sign(b.column - a.column)];
    for (let at = a.column + step; at !== b.column && crossed <= MOST_WAYPOINTS; at += step) {
      stops.push({ width: 0, height, y: 0 });
      columns[at].push(stops.at(-1));
    }
    return [...stops, b];
  };
  return new Map(links.map((link, index) => [link, chain(ends[index])]));
}

/** Draw each stop towards its neighbours: those of one side at first, and at last of both. */
function untangle(columns, chains) {
  columns.forEach((column, at) => column.forEach((stop) => Object.assign(stop, { column: at, next: [] })));
  for (const chain of chains) {
    chain.slice(1).forEach((stop, at) => {
      stop.next.push(chain[at]);
      chain[at].next.push(stop);
    });
  }
  for (const box of columns.flat().filter((stop) => stop.width)) {
    const entering = box.next.filter((other) => other.column < box.column).length;
    box.height = Math.max(box.height, Math.min(PORT * Math.max(entering, box.next.length - entering), TALLEST));
  }
  columns.forEach(pack);
  for (let sweep = 0; sweep < 2 * SWEEPS; sweep += 1) {
    const side = sweep % 2 ? 1 : -1;
    for (const column of side < 0 ? columns : [...columns].reverse()) {
      for (const stop of column) {
        const near = stop.next.filter((other) => sweep >= SWEEPS || (other.column - stop.column) * side > 0);
        if (near.length) stop.y = sum(near.map((other) => other.y)) / (near.length + GRAVITY);
      }
      pack(column.sort((one, other) => one.y - other.y));
    }
  }
}

/** Part a column's stops where they overlap, by moving each run of them as little as may be. */
function pack(column) {
  const runs = [];
  let taken = 0;
  const offsets = column.map((stop) => {
    const room = stop.height + (stop.width ? ROW_GAP : 0);
    taken += room;
    return taken - room / 2;
  });
  column.forEach((stop, at) => {
    let run = { total: stop.y - offsets[at], size: 1 };
    while (runs.length && runs.at(-1).total / runs.at(-1).size > run.total / run.size) {
      const above = runs.pop();
      run = { total: above.total + run.total, size: above.size + run.size };
    }
    runs.push(run);
  });
  const levels = runs.flatMap((run) => Array(run.size).fill(run.total / run.size));
  column.forEach((stop, at) => (stop.y = levels[at] + offsets[at]));
}

/** One variable between its causes and its effects; on a narrow screen, all to its right. */
export function around(variable, links, narrow) {
  const groups = groupsAround(variable, links);
  const rows = (side) => sum(side.map((group) => group.links.length + 1));
  const left = groups.filter((group) => !narrow && group.end === "b");
  const right = groups.filter((group) => group.end && !left.includes(group));
  for (const group of groups.filter((each) => !each.end)) {
    (narrow || rows(right) <= rows(left) ? right : left).push(group);
  }
  const centre = boxOf(variable);
  centre.height = Math.max(centre.height, PORT * largest([left, right].map(rows)));
  const [boxes, chains, headings] = [new Map([[variable, centre]]), new Map(), []];
  const gap = narrow ? 44 : 130;
  let [x, height] = [MARGIN, centre.height + 2 * MARGIN];
  const sides = [left, right].map((side) => {
    if (side === right) {
      centre.x = x;
      x += centre.width + (right.length ? gap : MARGIN);
    }
    const [titles, own] = [[], []];
    let y = MARGIN;
    for (const group of side) {
      titles.push({ y: y + 8, text: group.title, anchor: side === left ? "end" : "start" });
      y += HEADING - 4;
      for (const link of group.links) {
        const box = boxOf(otherEnd(link, variable));
        box.y = y + box.height / 2;
        y += box.height + 6;
        own.push(box);
        boxes.set(otherEnd(link, variable), box);
        chains.set(link, link.a === variable ? [centre, box] : [box, centre]);
      }
      y += 8;
    }
    const room = largest([...own.map((box) => box.width), ...titles.map(({ text }) => 1.1 * widthOf(text))]);
    for (const item of [...own, ...titles]) item.x = side === left ? x + room - (item.width ?? 0) : x;
    if (side.length) x += room + (side === left ? gap : MARGIN);
    height = Math.max(height, y);
    headings.push(...titles);
    return { items: [...own, ...titles], foot: y };
  });
  for (const { items, foot } of sides) for (const item of items) item.y += (height - foot) / 2;
  centre.y = height / 2;
  return { width: x, height, boxes, routes: routesOf(chains), headings, bands: [] };
}

/** Run each link level through the columns, from a port of its own at either end. */
function routesOf(chains) {
  const [sides, routes] = [new Map(), new Map()];
  for (const [link, chain] of chains) {
    const rightwards = chain[0].x < chain.at(-1).x;
    const port = (box, next, right) => {
      const points = [[box.x + box.width * right], [box.span?.[+right] ?? box.x + box.width * right]];
      if (!sides.has(box)) sides.set(box, [[], []]);
      sides.get(box)[+right].push({ points, towards: next.y });
      return points;
    };
    const between = chain.slice(1, -1).flatMap(({ span, y }) => {
      return (rightwards ? span : [...span].reverse()).map((x) => [x, y]);
    });
    const end = [...port(chain.at(-1), chain.at(-2), !rightwards)].reverse();
    routes.set(link, [...port(chain[0], chain[1], rightwards), ...between, ...end]);
  }
  for (const [box, both] of sides) {
    for (const ports of both) {
      const step = Math.min(PORT + 1, (box.height - 4) / ports.length);
      ports.sort((one, other) => one.towards - other.towards);
      ports.forEach(({ points }, rank) => {
        for (const point of points) point[1] = box.y + (rank - (ports.length - 1) / 2) * step;
      });
    }
  }
  return routes;
}
