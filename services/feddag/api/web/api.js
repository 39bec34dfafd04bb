// The token stays in this tab. A cookie would also go to every other port of the host.

import { showTrouble } from "./dom.js";

export const session = {
  token: () => sessionStorage.getItem("token"),
  begin: (token) => sessionStorage.setItem("token", token),
  end: () => sessionStorage.removeItem("token"),
};

export async function call(path, { headers, token = session.token(), ...options } = {}) {
  const response = await fetch(`v1/${path}`, {
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...headers },
    ...options,
  }).catch((cause) => {
    throw new Error("The server cannot be reached.", { cause });
  });
  if (response.ok) return response;
  if (response.status === 401 && token === session.token()) {
    session.end();
    window.dispatchEvent(new Event("hashchange"));
  }
  const problem = await response.json().catch(() => ({ detail: `HTTP ${response.status}` }));
  throw Object.assign(new Error(problem.detail), { status: response.status });
}

export const read = async (path, options) => (await call(path, options)).json();

export const readSites = async (signal) => (await read("sites?limit=1000", { signal })).items;

/** Do `work` again and again, through outages, until it returns true or the page is left. */
export async function repeat(work, milliseconds, signal) {
  let failed = false;
  while (!signal.aborted) {
    try {
      const done = await work();
      if (failed) showTrouble(null);
      failed = false;
      if (done) return;
    } catch (error) {
      if (signal.aborted) return;
      showTrouble(error);
      if (error.status < 500) return;
      failed = true;
    }
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

/** Pass a run's events on, batch by batch. EventSource cannot send a token. */
export function follow(run, onEvents, signal) {
  let last = 0;
  async function listen() {
    const response = await call(`runs/${run}/events`, { headers: { "Last-Event-ID": last }, signal });
    if (response.status === 204) return true;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unread = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const blocks = (unread + chunk.value).split("\n\n");
      unread = blocks.pop();
      const events = blocks
        .map((block) => block.match(/^id: (\d+)\nevent: (\w+)\ndata: (.*)$/s))
        .filter(Boolean)
        .map(([, id, kind, data]) => ({ id, kind, data: JSON.parse(data) }));
      await onEvents(events);
      last = events.at(-1)?.id ?? last;
    }
    return false;
  }
  return repeat(listen, 1000, signal);
}
