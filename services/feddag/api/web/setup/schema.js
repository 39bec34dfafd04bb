// The keys of the run spec, from the API's own description of them.

const isTable = (value) => typeof value === "object" && !Array.isArray(value);
const MISFIT = Symbol("misfit");

export async function readSchema(signal) {
  const response = await fetch("openapi.json", { signal });
  if (!response.ok) throw new Error(`The server's list of keys gave HTTP ${response.status}.`);
  return new Schema((await response.json()).components.schemas);
}

class Schema {
  constructor(all) {
    this.all = all;
    this.keys = new Map(Object.entries(all.RunSpec.properties));
  }

  /** The forms that a value may take, without null. */
  branches(schema) {
    return (schema.anyOf ?? [schema])
      .map((branch) => (branch.$ref ? this.all[branch.$ref.split("/").pop()] : branch))
      .filter((branch) => branch.type !== "null");
  }

  /** The value as the form's controls need it, or undefined if they could not show it. */
  shaped(key, value) {
    const found = this.keys.has(key) ? this.#shape(value, this.keys.get(key)) : MISFIT;
    return found === MISFIT ? undefined : found;
  }

  #shape(value, schema) {
    if (value === null) return MISFIT;
    const branches = this.branches(schema);
    const [list, table] = ["array", "object"].map((type) => branches.find((b) => b.type === type));
    if (isTable(value)) return table ? this.#table(value, table) : MISFIT;
    if (Array.isArray(value)) return list ? this.#list(value, list) : MISFIT;
    if (branches.some((branch) => branch !== list && branch !== table)) return value;
    return list?.items && schema.title ? this.#list([value], list) : MISFIT; // a list of one
  }

  #list(values, { items, prefixItems }) {
    if (prefixItems && values.length !== prefixItems.length) return MISFIT;
    const found = values.map((value, at) => this.#shape(value, items ?? prefixItems[at]));
    return found.includes(MISFIT) ? MISFIT : found;
  }

  #table(values, { properties = {}, patternProperties = {}, additionalProperties }) {
    const others = additionalProperties || Object.values(patternProperties)[0];
    const found = Object.entries(values)
      .filter(([, value]) => value !== null)
      .map(([name, value]) => {
        const own = Object.hasOwn(properties, name) ? properties[name] : others;
        return [name, own ? this.#shape(value, own) : value];
      });
    return found.some(([, value]) => value === MISFIT) ? MISFIT : Object.fromEntries(found);
  }
}
