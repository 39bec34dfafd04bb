// Who may use the hub: giving and withdrawing tokens.

import { call, post } from "../api.js";
import {
  action,
  badge,
  button,
  element,
  field,
  heading,
  moment,
  put,
  section,
  select,
  table,
  when,
} from "../dom.js";
import { liveList } from "../live-list.js";

const ROLES = {
  viewer: "Viewer: reads runs and results",
  researcher: "Researcher: also starts runs",
  admin: "Admin: also manages sites and access",
};

function handOver({ name, token }) {
  const secret = element("input", {
    readonly: true,
    value: token,
    class: "key",
    "aria-label": `The token of ${name}`,
  });
  const said = element("span", { role: "status" });
  async function copy() {
    secret.select();
    // A browser offers its clipboard only over TLS or on localhost, and may refuse it.
    const copied = await navigator.clipboard?.writeText(token).then(
      () => true,
      () => false,
    );
    put(said, copied ? "Copied." : "Selected: copy it with your keyboard.");
  }
  return element(
    "div",
    { class: "note issued" },
    element("p", {}, `Send this token to ${name} by a safe channel. It is shown only this once.`),
    element("div", { class: "row" }, secret, button("Copy", copy), said),
  );
}

export function showAccess({ main, me, signal }) {
  const name = element("input", { required: true, autocomplete: "off" });
  const role = select(ROLES, "researcher");
  const issued = element("div");

  async function give() {
    const token = await post("tokens", { name: name.value, role: role.value });
    issued.prepend(handOver(token)); // earlier ones stay, since they cannot be shown again
    name.value = "";
    issued.querySelector("input").focus();
    await list.refresh();
  }

  async function withdraw(token) {
    const question =
      token.id === me.id
        ? "your own access? You will be signed out"
        : `the access of ${token.name}? The token stops working`;
    if (!confirm(`Withdraw ${question} at once.`)) return;
    await call(`tokens/${token.id}`, { method: "DELETE" });
    await list.refresh().catch(() => {}); // the list tries again, or the user has just left
  }

  function draw(tokens, isCurrent) {
    const cells = (token) => [
      token.name + (token.id === me.id ? " (you)" : ""),
      token.role,
      token.revoked_at
        ? [badge("withdrawn"), element("small", {}, `Since ${moment(token.revoked_at)}`)]
        : badge(isCurrent ? "active" : "unknown"),
      when(token.created_at),
      !token.revoked_at &&
        button("Withdraw", () => withdraw(token), {
          class: "small danger",
          "aria-label": `Withdraw ${token.name}`,
        }),
    ];
    return table(
      ["Name", "Role", "Status", "Given", ""],
      tokens.map(cells),
      tokens.map((token) => token.id),
    );
  }

  const list = liveList({ path: "tokens", draw, signal, turns: ["Previous", "Next"] });
  put(
    main,
    heading("Access"),
    element(
      "form",
      { submit: action(give) },
      element("h2", {}, "Give access"),
      element(
        "div",
        { class: "fields" },
        field("Name", name, "Of a person or a program, for the audit log. Up to 64 characters."),
        field("Role", role),
      ),
      element("button", { class: "primary" }, "Create a token"),
      issued,
    ),
    section("Who has access", list.node),
  );
}
