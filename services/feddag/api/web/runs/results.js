// What a run found: the answer, the warnings, the graph and the report.

import { read, readText } from "../api.js";
import { element, put, section, wrappable } from "../dom.js";
import { explore } from "../report/explorer.js";
import { warningsSection } from "./warnings.js";
import { isGraph } from "./words.js";

/** One part that fails leaves the others standing. An outage is for the caller to wait out. */
export function orExcuse(title, loading) {
  return loading.catch((error) => {
    if (error.isOutage || error.name === "AbortError") throw error;
    return section(
      title,
      element("p", { class: "problem" }, `This cannot be shown: ${error.message}`),
    );
  });
}

export const answerText = ([first, ...rest]) => [
  element("p", { class: "lead" }, wrappable(first)),
  rest.map((text) => element("p", {}, wrappable(text))),
];

async function loadAnswer(run, me, signal) {
  const { answer, warnings } = await read(`runs/${run.id}/answer`, { signal });
  const words = element(
    "section",
    { class: "answer" },
    element("h2", {}, "Answer"),
    answerText(answer),
  );
  return [words, warningsSection(warnings, run, me)];
}

/** The explorer measures its container, so `place` must be on the page. */
async function showGraph(place, run, me, signal) {
  const graph = await read(`runs/${run.id}/graph?format=explorer`, { signal });
  const onEffect = (exposure, outcome) => {
    location.hash = `#/new?${new URLSearchParams({ from: run.id, analysis: "effect", exposure, outcome })}`;
  };
  const container = element("div");
  put(place, section("Graph", container));
  explore(container, graph, me.role === "viewer" ? {} : { onEffect });
}

// The frame grows with the report, so nothing in that may go by the frame's height.
const FRAMED =
  "body { max-width: none; padding: 0 3px; } .facts { margin-top: 0; } .long, .picture { max-height: 44rem; }";

/** The report, without what the page has said. It runs no script, so the page follows its links. */
function framed(html) {
  const report = new DOMParser().parseFromString(html, "text/html");
  for (const part of report.querySelectorAll("script, body > header, #answer, #notices"))
    part.remove();
  report.head.append(element("style", {}, FRAMED));
  function fit({ target: frame }) {
    const root = frame.contentDocument.documentElement;
    new ResizeObserver(() => (frame.style.height = `${root.offsetHeight + 2}px`)).observe(root);
    root.addEventListener("click", (event) => {
      const target = event.target.closest("a")?.getAttribute("href");
      if (!target) return;
      event.preventDefault();
      frame.contentDocument.getElementById(target.slice(1))?.scrollIntoView();
    });
  }
  const srcdoc = `<!doctype html>${report.documentElement.outerHTML}`;
  return element("iframe", { sandbox: "allow-same-origin", srcdoc, title: "Report", load: fit });
}

/** A graph's report is large and much repeats the explorer, so it is fetched when it is opened. */
async function reportSection(run, signal) {
  const load = async () => framed(await readText(`runs/${run.id}/report.html`, { signal }));
  if (!isGraph(run)) return section("Report", await load());
  const place = element("div");
  async function toggle({ target }) {
    if (!target.open || place.querySelector("iframe")) return;
    put(place, element("p", { class: "faint" }, "Loading…"));
    put(place, await load().catch((error) => element("p", { class: "problem" }, error.message)));
  }
  const summary = element("summary", {}, "Full report: every edge, the data, the methods");
  return element("section", {}, element("details", { toggle }, summary, place));
}

/** Fill the three places of a succeeded run's page, the first as soon as it can be. */
export async function showResults(places, run, me, signal) {
  put(places.answer, await orExcuse("Answer", loadAnswer(run, me, signal)));
  const excuse =
    isGraph(run) && (await orExcuse("Graph", showGraph(places.graph, run, me, signal)));
  if (excuse) put(places.graph, excuse);
  put(places.report, await orExcuse("Report", reportSection(run, signal)));
}
