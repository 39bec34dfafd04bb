// Where a draft comes from, and where it goes besides the queue: runs and TOML files.

import { post, read, saveAs } from "../api.js";
import { action, button, element, link, prose } from "../dom.js";

const MOST_BYTES = 1_000_000; // of a file; the server may allow less

/** The keys that turn a copy into an estimate of the effect for one pair of its graph. */
async function effectOf(run, keys, query, signal) {
  const [exposure, outcome] = [query.get("exposure"), query.get("outcome")];
  const hasGraph = run.status === "succeeded" && run.edges !== null;
  const learned = hasGraph ? (await read(`runs/${run.id}/diagram`, { signal })).keys : {};
  const name = [...`Effect of ${exposure} on ${outcome}`].slice(0, 200).join("");
  // A study's file may have brought these along, for another question.
  const { adjust, dag, ...own } = keys;
  return { ...learned, ...own, analysis: "effect", exposure, outcome, name };
}

export async function copyRun(form, query) {
  const { signal } = form;
  const path = `runs/${encodeURIComponent(query.get("from"))}`;
  const [run, { keys }] = await Promise.all([
    read(path, { signal }),
    read(`${path}/keys`, { signal }),
  ]);
  const isPair =
    query.get("analysis") === "effect" && query.has("exposure") && query.has("outcome");
  form.draft.replace(isPair ? await effectOf(run, keys, query, signal) : keys);
  form.scratch.origin = run;
  history.replaceState(null, "", "#/new"); // so that a reload keeps the changes
}

export function originNote({ scratch: { origin } }) {
  if (!origin) return null;
  const run = link(`#/runs/${origin.id}`, origin.name ?? origin.id);
  return origin.error
    ? element("p", { class: "warning" }, "A copy of ", run, ", which failed: ", prose(origin.error))
    : element("p", { class: "note" }, "A copy of ", run, ". That run stays as it is.");
}

async function save({ draft }) {
  const { toml } = await post("specs/to-toml", draft.forFile);
  const name = String(draft.get("name") ?? "")
    .match(/[\p{L}\p{M}\p{N}]+/gu)
    ?.join("-")
    .slice(0, 60);
  saveAs(new Blob([toml], { type: "application/toml" }), `${name ?? "study"}.toml`);
}

async function keysIn(file) {
  if (file.size > MOST_BYTES)
    throw new Error(`The file ${file.name} is larger than 1 MB, so it is no spec.`);
  const bytes = await file.arrayBuffer();
  let toml;
  try {
    toml = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`The file ${file.name} is not UTF-8 text. Save it as UTF-8.`);
  }
  return (await post("specs/from-toml", { toml })).keys;
}

export function toolbar(form) {
  const { draft } = form;
  /** Put another draft in the place of this one. */
  const begin = (change) => async () => {
    await change();
    form.scratch = {};
    form.review.schedule();
    try {
      await form.catalogue.refresh();
    } finally {
      form.draw();
    }
  };
  async function load() {
    const [file] = chooser.files;
    chooser.value = ""; // so that the same file, once mended, can be chosen again
    draft.replace(await keysIn(file));
  }
  const chooser = element("input", {
    type: "file",
    accept: ".toml",
    hidden: true,
    change: action(begin(load)),
  });
  const small = { class: "small" };
  return element(
    "div",
    { class: "row" },
    draft.hasEarlier &&
      button(
        "Bring back the earlier draft",
        begin(() => draft.bringBack()),
        { class: "small quiet" },
      ),
    button("Load TOML", () => chooser.click(), small),
    button("Save as TOML", () => save(form), small),
    button(
      "Start afresh",
      begin(() => draft.replace({})),
      small,
    ),
    chooser,
  );
}
