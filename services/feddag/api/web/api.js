// Calls to the hub, and living through its absence.

import { element, showOutage, showTrouble } from "./dom.js";
import { session } from "./session.js";

const PATIENCE_MILLISECONDS = 10_000; // a cut cable gives no error, only silence
const RETRY_MILLISECONDS = 2000;
const UNREACHABLE = "The hub cannot be reached.";

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let isLost = false;

/** Say that the hub is out of reach, until it answers again. */
function outage(cause, message = UNREACHABLE) {
  showOutage(`${message} What is shown may be out of date. This page keeps trying.`);
  if (!isLost) probe();
  return Object.assign(new Error(message, { cause }), { isOutage: true });
}

async function probe() {
  for (isLost = true; isLost;) {
    await pause(RETRY_MILLISECONDS);
    await poll("me").catch(() => {});
  }
}

function orOutage(promise) {
  return promise.catch((cause) => {
    throw ["TypeError", "TimeoutError"].includes(cause.name) ? outage(cause) : cause;
  });
}

/** "body.public_key: cannot be empty" becomes "The public key cannot be empty". */
const withFieldsNamed = (message) =>
  message.replace(/(?<=^|; )body\.(\w+):/g, (_, name) => `The ${name.replaceAll("_", " ")}`);

/** The response, if it is a success. A refusal's error has its `status` and its `problem`. */
export async function call(path, { headers, token = session.token(), ...options } = {}) {
  // Built first, so that a request that cannot be sent is not taken for an outage.
  const request = new Request(`v1/${path}`, {
    headers: {
      Authorization: `Bearer ${token ?? ""}`,
      "Content-Type": "application/json",
      ...headers,
    },
    ...options,
  });
  const response = await orOutage(fetch(request));
  const { ok, status } = response;
  const problem = ok ? null : await response.json().catch(() => null);
  // A proxy's own error page is no problem document.
  if ([502, 503, 504].includes(status) && (!problem || request.method === "GET")) {
    throw outage(response, problem ? "The hub cannot reach its database." : UNREACHABLE);
  }
  isLost = false;
  showOutage(null);
  if (ok) return response;
  if (status === 401 && token && token === session.token()) {
    session.end();
    window.dispatchEvent(
      new CustomEvent("hashchange", { detail: "Your token is no longer accepted." }),
    );
  }
  const message = problem?.detail ?? `The hub answered HTTP ${status}.`;
  throw Object.assign(new Error(withFieldsNamed(message)), { status, problem });
}

export const read = async (path, options) => orOutage((await call(path, options)).json());

export const readText = async (path, options) => orOutage((await call(path, options)).text());

export const post = (path, body) => read(path, { method: "POST", body: JSON.stringify(body) });

/** A small read, to which no answer in time means an outage. */
export function poll(path, ...signals) {
  return read(path, {
    signal: AbortSignal.any([...signals, AbortSignal.timeout(PATIENCE_MILLISECONDS)]),
  });
}

export const readSites = async (signal) => (await read("sites?limit=1000", { signal })).items;

/** Save a file under the name that the hub gives it. */
export async function download(path) {
  const response = await call(path);
  const disposition = response.headers.get("Content-Disposition");
  const [, encoded] = disposition.match(/filename\*=UTF-8''([^;]+)/i) ?? [];
  const name = encoded ? decodeURIComponent(encoded) : disposition.match(/filename="([^"]*)"/)[1];
  saveAs(await orOutage(response.blob()), name);
}

export function saveAs(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Do `work` again and again, until it returns true, is refused, or the page is left. */
export async function repeat(work, signal, milliseconds = () => RETRY_MILLISECONDS) {
  let shown = false;
  while (!signal.aborted) {
    try {
      const done = await work();
      if (shown) showTrouble(null);
      shown = false;
      if (done) return;
    } catch (error) {
      if (signal.aborted) return;
      shown = !error.isOutage;
      if (shown) showTrouble(error);
      if (shown && !(error.status >= 500)) return;
    }
    await pause(milliseconds());
  }
}
