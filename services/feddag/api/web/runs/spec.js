// A run's question: in words, and as its keys.

import { read, readText } from "../api.js";

export const readQuestion = async (id, signal) =>
  (await read(`runs/${id}/question`, { signal })).question;

/** The spec with its numbers as they were written, since JavaScript would round a large seed. */
export async function readSpec(id, signal) {
  const exact = (_, value, context) =>
    typeof value === "number" && context && Math.abs(value) > Number.MAX_SAFE_INTEGER
      ? JSON.rawJSON(context.source)
      : value;
  return JSON.parse(await readText(`runs/${id}`, { signal }), exact).spec;
}
