// The page for whoever has no token yet.

import { read } from "./api.js";
import { action, code, element, field, heading, put } from "./dom.js";
import { session } from "./session.js";

const LONGEST_TOKEN = 1000;

/** A mail or a document adds characters to what is pasted, and no header can carry some of them. */
function refuseMisspelt(token) {
  const strays = [...new Set(token.match(/[^!-~]/gu))];
  if (strays.some((character) => /[\p{Pi}\p{Pf}„‚]/u.test(character))) {
    throw new Error(
      "What you pasted has curly quotes, which no token has. Paste it without the quotes.",
    );
  }
  const spell = (character) =>
    /[\p{C}\p{Z}\p{M}]/u.test(character) ? "a space or an invisible character" : `“${character}”`;
  if (strays.length)
    throw new Error(`What you pasted has ${spell(strays[0])}, which no token has. Copy it again.`);
  if (token.length > LONGEST_TOKEN)
    throw new Error(`A token has at most ${LONGEST_TOKEN} characters.`);
}

export function showSignIn(main, onSignedIn) {
  const input = element("input", { type: "password", required: true, autocomplete: "off" });
  async function signIn() {
    const token = input.value.trim();
    refuseMisspelt(token);
    await read("me", { token }).catch((error) => {
      if (error.status !== 401) throw error;
      const hint = /^["']|["'],?$/.test(token) ? " Paste it without the quotes." : "";
      throw new Error(`This token is unknown or revoked.${hint}`);
    });
    session.begin(token);
    onSignedIn();
  }
  put(
    main,
    element(
      "form",
      { class: "narrow", submit: action(signIn) },
      heading("Sign in"),
      field(
        "Token",
        input,
        "You stay signed in, in every tab, until you sign out or close the browser.",
      ),
      element("button", { class: "primary" }, "Sign in"),
      element(
        "p",
        { class: "faint help" },
        [
          "Your hub's administrator gives you a token. If you started the hub with ",
          code("feddag up"),
        ],
        [
          ", yours is in the file ",
          code(".feddag/connection.json"),
          ", or in that of your ",
          code("--state-dir"),
          ".",
        ],
      ),
    ),
  );
  input.focus();
}
