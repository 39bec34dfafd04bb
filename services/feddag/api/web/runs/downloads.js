// A run's files.

import { download } from "../api.js";
import { button, element, section } from "../dom.js";

const CONTENTS = {
  "report.html": "The whole report, to read offline or print",
  "edges.csv": "Each edge, with its certainty",
  "pairs.csv": "Each pair that may be linked",
  "table1.csv": "Table 1",
  "effects.csv": "Each estimate, with its interval",
  "tests.csv": "Each test of the diagram",
  "result.json": "The whole result, for programs",
  "W_final.npy": "The graph as a NumPy matrix",
  "W_raw.npy": "The trained weights, before any is cut",
  "rounds.csv": "Each exchange with the sites",
};
const GRAPH_FORMATS = {
  svg: "SVG picture",
  dagitty: "DAGitty",
  dot: "Graphviz",
  graphml: "GraphML",
  tetrad: "Tetrad",
};

export function downloads(run) {
  const save = (label, path) =>
    button(label, () => download(`runs/${run.id}/${path}`), { class: "small" });
  const known = Object.keys(CONTENTS).filter((name) => run.files.includes(name));
  const file = (name) => element("li", {}, save(name, name), element("small", {}, CONTENTS[name]));
  const formats = Object.entries(GRAPH_FORMATS).map(([format, label]) =>
    save(label, `graph?format=${format}`),
  );
  return (
    run.files.length > 0 &&
    section(
      "Downloads",
      element("ul", { class: "files" }, [...new Set([...known, ...run.files])].map(file)),
      run.edges != null && [
        element("h3", {}, "The graph, for other tools"),
        element("div", { class: "row" }, formats),
      ],
    )
  );
}
