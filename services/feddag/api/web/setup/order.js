// The tiers: groups of columns in order of time.

import { element } from "../dom.js";
import { distinct, nameKey, without } from "./catalogue.js";
import { chips } from "./controls.js";
import { orUnset } from "./draft.js";
import { pick } from "./picker.js";
import { slot } from "./slots.js";
import { card, iconButton, press, row } from "./view.js";

export function orderPart(form) {
  const tiers = form.draft.get("tiers") ?? [];
  if (form.draft.choice("analysis") === "describe" && !tiers.length) return null;
  const store = (next) => form.change(["tiers"], orUnset(next.filter((tier) => tier.length)));
  /** A column that joins a tier leaves the one that it was in. */
  const fill = (at, names) =>
    store(tiers.map((tier) => without(tier, names)).toSpliced(at, 1, names));

  /** The columns that have no tier yet come first. */
  function options() {
    const places = new Map(
      tiers.flatMap((tier, at) => tier.map((name) => [nameKey(name), at + 1])),
    );
    const hasTier = (option) => places.has(nameKey(option.value));
    return form.catalogue.options
      .map((option) =>
        hasTier(option) ? { ...option, note: `tier ${places.get(nameKey(option.value))}` } : option,
      )
      .sort((a, b) => a.idle - b.idle || hasTier(a) - hasTier(b));
  }

  async function add() {
    const names = await pick({ title: `Tier ${tiers.length + 1}`, options: options(), many: true });
    if (names) fill(tiers.length, names);
  }

  const swap = (at) => () => store(tiers.toSpliced(at, 2, tiers[at + 1], tiers[at]));
  function step(tier, at) {
    const label = `Tier ${at + 1}`;
    return element(
      "li",
      {},
      element("b", {}, label),
      chips(form, tier, { label, options, onChange: (names) => fill(at, names) }),
      element(
        "div",
        { class: "setup-moves" },
        at > 0 && iconButton("↑", `Move tier ${at + 1} earlier`, swap(at - 1)),
        at < tiers.length - 1 && iconButton("↓", `Move tier ${at + 1} later`, swap(at)),
        iconButton("×", `Remove tier ${at + 1}`, () => store(tiers.toSpliced(at, 1))),
      ),
    );
  }

  const placed = tiers.flat();
  const canNarrow =
    form.draft.choice("analysis") === "discover" &&
    tiers.length > 1 &&
    !placed.some((name) => /\*|@-/.test(name) && !form.catalogue.facts(name)) &&
    without(form.catalogue.columns, placed).some((name) => form.catalogue.isUsed(name));
  function narrow() {
    form.note(["include"], distinct(placed.filter((name) => form.catalogue.isUsed(name))));
    form.change(["exclude"], undefined);
  }

  const hasRest = placed.includes("*");
  return card(
    "Order in time",
    "Put columns into tiers, earliest first. No edge then points back in time. A column in no tier may lie anywhere.",
    slot(
      [["tiers"]],
      [
        tiers.length > 0 && element("ol", { class: "setup-tiers" }, tiers.map(step)),
        row(
          press("Add a tier", add),
          !hasRest && press("Add a tier of all other columns", () => fill(tiers.length, ["*"])),
          canNarrow && press("Leave out the columns in no tier", narrow),
        ),
      ],
    ),
  );
}
