// Admitting a hospital: its key comes in, and its kit goes out.

import { download, post, read } from "../api.js";
import {
  action,
  button,
  code,
  element,
  facts,
  field,
  heading,
  link,
  put,
  section,
} from "../dom.js";

const paragraph = (...children) => element("p", {}, children);

async function kitStep(signal) {
  try {
    const { address, fingerprint } = await read("sites/kit", { signal });
    return [
      paragraph(
        "The kit has the hub's address, its certificate and a policy to start from. It is the same for all sites, and holds no secret.",
      ),
      paragraph(button("Download the kit", () => download("sites/kit.tar"))),
      paragraph("Confirm these with the hospital by a second channel, such as the telephone."),
      facts({
        Address: code(address),
        "Certificate's fingerprint (SHA-256)": code(fingerprint),
      }),
    ];
  } catch (error) {
    if (!error.status) throw error;
    return element("p", { class: "warning" }, `There is no kit yet, since ${error.message}.`);
  }
}

export async function showAddSite({ main, signal }) {
  const name = element("input", { required: true, maxlength: 100, autocomplete: "off" });
  const key = element("textarea", { required: true, rows: 4, spellcheck: "false", class: "key" });
  const outcome = element("div", { role: "status" });

  async function register() {
    put(outcome);
    if (key.value.includes("PRIVATE KEY")) {
      throw new Error(
        "This is a private key, which must never leave its hospital. It was not sent. Ask for a new key's public line.",
      );
    }
    const site = await post("sites", { name: name.value.trim(), public_key: key.value.trim() });
    form.reset();
    put(
      outcome,
      element(
        "p",
        { class: "note" },
        `${site.name} is registered. Runs on all sites now wait for it, so send it the kit.`,
      ),
    );
  }

  const form = element(
    "form",
    { submit: action(register) },
    element("h2", {}, "1. Register its key"),
    paragraph(
      "The hospital runs ",
      code("feddag site key"),
      ", and sends you the line that it prints. Confirm that line by a second channel.",
    ),
    field("Name", name, "As it will stand in runs and reports."),
    field("Public key", key, "One line, which begins with ecdsa-."),
    element("button", { class: "primary" }, "Register the site"),
    outcome,
  );
  main.classList.add("slim");
  put(
    main,
    heading("Add a site", link("#/sites", "All sites", { class: "button" })),
    form,
    section("2. Send it the kit", await kitStep(signal)),
    section(
      "3. Its partners approve it",
      paragraph(
        "The site shows as online once its node has started. Its partners refuse their first run with the newcomer, and the list of sites marks them.",
      ),
      paragraph(
        "Each partner's operator then runs ",
        code("feddag site approve"),
        ", and the run can be resumed.",
      ),
    ),
  );
}
