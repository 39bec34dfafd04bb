// The spec that is being written. It outlives the page, and keeps keys that no control shows.

// A column may be named `constructor` or `__proto__`, so only a table's own entries count.
const own = (table, name) =>
  table != null && Object.hasOwn(table, name) ? table[name] : undefined;

function withValue(parent, [name, ...rest], value) {
  const inner = rest.length ? withValue(own(parent, name), rest, value) : value;
  if (Array.isArray(parent)) return parent.with(name, inner);
  const entries = Object.entries({ ...parent, [name]: inner }).filter(([, v]) => v !== undefined);
  return entries.length ? Object.fromEntries(entries) : undefined;
}

/** An empty list or text unsets its key. */
export const orUnset = (value) => (value.length ? value : undefined);

const MOST_EARLIER = 10; // drafts that can be brought back
const MOST_STORED = 1_000_000; // characters of them; a browser stores about five million

export class Draft {
  #name;
  #schema;
  #state;

  constructor(owner, schema) {
    this.#name = `draft-${owner}`;
    this.#schema = schema;
    // Each tab keeps its own. A new one begins with the latest of any tab.
    const stored = sessionStorage.getItem(this.#name) ?? localStorage.getItem(this.#name);
    this.#state = { keys: {}, others: [], ...JSON.parse(stored) };
  }

  #save(changes) {
    Object.assign(this.#state, changes);
    for (const storage of [sessionStorage, localStorage]) {
      storage.setItem(this.#name, JSON.stringify(this.#state));
    }
  }

  get keys() {
    return this.#state.keys;
  }

  /** Whether a copy, a file or a fresh start took the place of a draft. */
  get hasEarlier() {
    return this.#state.others.length > 0;
  }

  /** The id of the run that is reading the sites' columns. */
  get reading() {
    return this.#state.reading;
  }

  set reading(run) {
    this.#save({ reading: run });
  }

  #shapes = new WeakMap();

  get(key, ...path) {
    const value = own(this.keys, key) ?? null;
    if (value === null || typeof value !== "object") {
      return path.reduce(own, this.#schema.shaped(key, value));
    }
    if (!this.#shapes.has(value)) this.#shapes.set(value, this.#schema.shaped(key, value));
    return path.reduce(own, this.#shapes.get(value));
  }

  /** Undefined unsets, and takes with it the tables that it leaves empty. */
  set([key, ...path], value) {
    const whole = path.length ? withValue(this.get(key), path, value) : value;
    this.#save({ keys: withValue(this.keys, [key], whole) ?? {} });
  }

  /** Work on `keys`, and keep the first of the `others` that there is room for. */
  #turnTo(keys, others) {
    const texts = new Set(others.map((other) => JSON.stringify(other)));
    for (const idle of [keys, {}]) texts.delete(JSON.stringify(idle));
    let room = MOST_STORED;
    const kept = [...texts].filter((text, at) => (room -= text.length) >= 0 || at === 0);
    this.#save({ keys, others: kept.slice(0, MOST_EARLIER).map((text) => JSON.parse(text)) });
  }

  replace(keys) {
    this.#turnTo(keys, [this.keys, ...this.#state.others]);
  }

  /** Each call goes one further back, and in the end comes round again. */
  bringBack() {
    const [latest, ...older] = this.#state.others;
    this.#turnTo(latest, [...older, this.keys]);
  }

  /** Its run holds what was sent. With more than that, the draft can still be brought back. */
  forget() {
    if (Object.keys(this.keys).every((key) => this.uses(key))) this.#save({ keys: {} });
    else this.replace({});
  }

  /** The analysis or the strategy. A misspelt one counts as the default. */
  choice(key) {
    const schema = this.#schema.keys.get(key);
    return schema.enum.includes(this.get(key)) ? this.get(key) : schema.default;
  }

  #fits(key, usage, choice) {
    return this.#schema.keys.get(key)?.[usage].includes(this.choice(choice)) ?? true;
  }

  /** Whether the chosen analysis and strategy use a key. An unknown one is sent, to be refused. */
  uses(key) {
    return this.#fits(key, "x-analyses", "analysis") && this.#fits(key, "x-strategies", "strategy");
  }

  #only(wanted) {
    const keys = Object.keys(this.keys).filter(wanted);
    return Object.fromEntries(keys.map((key) => [key, this.get(key) ?? this.keys[key]]));
  }

  get forRun() {
    return this.#only((key) => this.uses(key));
  }

  /** One file serves all analyses of a study, but only one strategy. */
  get forFile() {
    return this.#only((key) => this.#fits(key, "x-strategies", "strategy"));
  }

  /** Where the cohort's keys stand: for all sites, then for each that has some of its own. */
  get scopes() {
    return [[], ...Object.keys(this.get("at") ?? {}).map((site) => ["at", site])];
  }
}
