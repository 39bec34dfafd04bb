// The token is shared by this hub's tabs, and lasts until the browser is closed.
//
// A cookie ends with the browser, but goes to every port of the host. Local storage keeps to one
// port, but stays on the disk. So the cookie holds random bytes, and local storage the token masked
// by them. Either alone says nothing.

const STORED = "feddag-session";
const COOKIE = `${STORED}-${location.port}`;

const toText = (bytes) => btoa(String.fromCharCode(...bytes));
const toBytes = (text) => Uint8Array.from(text, (character) => character.charCodeAt(0));
const masked = (bytes, pad) => bytes.map((byte, index) => byte ^ pad[index]);

function setCookie(value, ...attributes) {
  const secure = location.protocol === "https:" ? ["Secure"] : [];
  document.cookie = [`${COOKIE}=${value}`, "SameSite=Strict", ...secure, ...attributes].join("; ");
}

function recall() {
  if (!document.cookie) return null; // a browser that blocks cookies also refuses local storage
  const [id, hidden] = localStorage.getItem(STORED)?.split(".") ?? [];
  const [, pad] =
    document.cookie
      .split("; ")
      .find((c) => c.startsWith(`${COOKIE}=${id}.`))
      ?.split(".") ?? [];
  return pad ? String.fromCharCode(...masked(toBytes(atob(hidden)), toBytes(atob(pad)))) : null;
}

export const session = {
  token: recall,
  begin(token) {
    const pad = crypto.getRandomValues(new Uint8Array(token.length));
    const [id] = crypto.getRandomValues(new Uint32Array(1));
    setCookie(`${id}.${toText(pad)}`);
    if (!document.cookie) throw new Error("To sign in, allow this hub's cookies in your browser.");
    localStorage.setItem(STORED, `${id}.${toText(masked(toBytes(token), pad))}`);
  },
  end() {
    setCookie("", "Max-Age=0");
    localStorage.removeItem(STORED);
  },
  /** When another tab signs in or out. */
  onChange: (listener) =>
    window.addEventListener("storage", ({ key }) => key === STORED && listener()),
};
