// The columns that can be picked: those that `describe` found, and those that the draft names.

import { poll, post, read, repeat } from "../api.js";

/** Names match as on the server, whatever their case or spacing. */
export const nameKey = (name) =>
  String(name).normalize("NFKC").toLowerCase().trim().replace(/\s+/g, " ");

export const isAmong = (name, names) => names.some((other) => nameKey(other) === nameKey(name));

export const without = (names, gone) => {
  const keys = new Set(gone.map(nameKey));
  return names.filter((name) => !keys.has(nameKey(name)));
};

/** Each name once, in its first spelling. */
export function distinct(names) {
  const found = new Map();
  for (const name of names) if (!found.has(nameKey(name))) found.set(nameKey(name), name);
  return [...found.values()];
}

const dotted = (name) => nameKey(name).replaceAll(" ", ".");
const NAMING = ["exposure", "outcome", "by", "adjust", "tiers", "required", "forbidden"];
const NAMING_TOO = ["no-causes", "randomised", "subject-column", "time-column", "true-edges"];
// A site's policy may refuse a run without these.
const NEEDED_TO_READ = ["sites", "min-sites", "subject-column", "time-column", "site-timeout"];

export class Catalogue {
  /** The answer of `GET /columns`. */
  found = { run_id: null, columns: [], proposals: [], sites: [] };
  /** The run that reads the columns, until it has succeeded. */
  run = null;
  #form;
  #facts = new Map();
  #request = 0;

  constructor(form) {
    this.#form = form;
  }

  async refresh() {
    const { draft, signal } = this.#form;
    const sites = new URLSearchParams((draft.get("sites") ?? []).map((site) => ["site", site]));
    const request = ++this.#request;
    const found = await read(`columns?${sites}`, { signal });
    if (request !== this.#request) return;
    this.found = found;
    this.#facts = new Map(found.columns.map((column) => [dotted(column.name), column]));
  }

  /** Start a `describe` of the tables as they are stored. */
  async ask() {
    const { draft } = this.#form;
    const needed = Object.fromEntries(NEEDED_TO_READ.map((key) => [key, draft.get(key)]));
    this.run = await post("runs", { analysis: "describe", name: "The sites' columns", ...needed });
    draft.reading = this.run.id;
    this.#form.draw();
    this.wait();
  }

  wait() {
    const { draft, signal } = this.#form;
    const look = async () => {
      const before = this.run?.status;
      this.run = await poll(`runs/${draft.reading}`, signal).catch((error) => {
        if (error.status !== 404) throw error;
        return null; // Someone deleted it.
      });
      if (this.run?.status === "succeeded") {
        await this.refresh();
        this.#form.review.checkAgain();
        this.run = null;
      }
      const isOver = !this.run || Boolean(this.run.finished_at);
      if (isOver) draft.reading = undefined;
      if (isOver || this.run.status !== before) this.#form.draw();
      return isOver;
    };
    if (draft.reading) repeat(look, signal);
  }

  get isKnown() {
    return this.found.run_id !== null;
  }

  facts(name) {
    return this.#facts.get(dotted(name));
  }

  #named(key) {
    const { draft } = this.#form;
    return draft.scopes.flatMap((scope) => Object.keys(draft.get(...scope, key) ?? {}));
  }

  /** Where a scope declares this column, in the spelling that it already uses. */
  place(scope, name) {
    const declared = Object.keys(this.#form.draft.get(...scope, "columns") ?? {});
    return [
      ...scope,
      "columns",
      declared.find((other) => nameKey(other) === nameKey(name)) ?? name,
    ];
  }

  /** What each scope says of a column under one key, for all sites first. */
  declared(name, key) {
    const { draft } = this.#form;
    const said = draft.scopes.map((scope) => draft.get(...this.place(scope, name), key));
    return said.filter((value) => value !== undefined);
  }

  isDerived(name) {
    return isAmong(name, this.#named("derive"));
  }

  kind(name) {
    const classed = this.declared(name, "cuts").length ? "ordinal" : undefined;
    const merged = this.declared(name, "map").length && this.facts(name)?.kind === "categorical";
    const found = merged && this.levels(name).length === 2 ? "binary" : this.facts(name)?.kind;
    return this.declared(name, "kind")[0] ?? classed ?? found;
  }

  /** A column's values as the run sees them, if it has few. */
  levels(name) {
    const maps = this.declared(name, "map");
    const stored = without(this.facts(name)?.levels ?? [], maps.flatMap(Object.keys));
    return (
      this.declared(name, "levels")[0] ?? distinct([...maps.flatMap(Object.values), ...stored])
    );
  }

  isUsed(name) {
    const { draft } = this.#form;
    return (
      isAmong(name, draft.get("include") ?? [name]) && !isAmong(name, draft.get("exclude") ?? [])
    );
  }

  /** Whether the sites' tables, as last read, rule this name out. */
  isUnknown(name) {
    if (!this.isKnown || /\*|@-/.test(name) || this.facts(name)) return false;
    return !this.isDerived(name) && !this.declared(name, "from").length;
  }

  /** The sites' columns, and those that the cohort's keys speak of. */
  get columns() {
    const chosen = ["include", "exclude"].flatMap((key) => this.#form.draft.get(key) ?? []);
    const stored = this.found.columns.map(({ name }) => name);
    return distinct([...stored, ...this.#named("derive"), ...this.#named("columns"), ...chosen]);
  }

  /** With those that any other key in use speaks of. */
  get names() {
    const { draft } = this.#form;
    const keys = [...NAMING, ...NAMING_TOO, ...(Array.isArray(draft.get("dag")) ? ["dag"] : [])];
    const named = keys.filter((key) => draft.uses(key)).map((key) => draft.get(key) ?? []);
    return distinct([...this.columns, ...named.flat(2).filter((name) => name !== "*")]);
  }

  /** For a picker, with the columns that are left out last. */
  get options() {
    const about = (name) => this.kind(name) ?? this.facts(name)?.left_out;
    const options = this.names
      .filter((name) => !this.isUnknown(name))
      .map((name) => ({ value: name, idle: !this.isUsed(name) }))
      .map(({ value, idle }) => ({ value, idle, note: idle ? "left out" : about(value) }));
    return options.sort((a, b) => a.idle - b.idle);
  }
}
