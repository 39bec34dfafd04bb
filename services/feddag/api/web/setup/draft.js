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

export class Draft {
  #name;
  #schema;
  #state;

  constructor(owner, schema) {
    this.#name = `draft-${owner}`;
    this.#schema = schema;
    // Each tab keeps its own. A new one begins with the latest of any tab.
    const stored = sessionStorage.getItem(this.#name) ?? localStorage.getItem(this.#name);
    this.#state = stored ? JSON.parse(stored) : { keys: {} };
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

  get isEmpty() {
    return !Object.keys(this.keys).length;
  }

  /** The draft that a copy, a file or a fresh start took the place of. */
  get earlier() {
    return this.#state.earlier;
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

  replace(keys) {
    const isKept = !this.isEmpty && JSON.stringify(keys) !== JSON.stringify(this.keys);
    this.#save({ keys, earlier: isKept ? this.keys : this.earlier });
  }

  bringBack() {
    this.#save({ keys: this.earlier, earlier: this.isEmpty ? undefined : this.keys });
  }

  forget() {
    this.#save({ keys: {} });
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
