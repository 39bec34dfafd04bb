// What the researcher knows of causes: single edges, a whole diagram, and the covariates.

import { read } from "../api.js";
import { button, element, moment } from "../dom.js";
import { chips, chipsField, edges, labelled, selectField, textInput } from "./controls.js";
import { pick } from "./picker.js";
import { card, fold, press, row } from "./view.js";

/** A list that is chosen by itself while its key is unset, and may also be empty. */
function ownList(form, key, { label, help, automatic, own }) {
  const list = form.draft.get(key);
  const radio = (text, isOwn) => {
    const change = () => form.change([key], isOwn ? (form.scratch[key] ?? []) : undefined);
    const input = element("input", {
      type: "radio",
      name: key,
      checked: isOwn === Boolean(list),
      change,
    });
    return element("label", { class: "setup-radio" }, input, element("span", {}, text));
  };
  if (list) form.scratch[key] = list;
  const onChange = (names) => form.change([key], names);
  return labelled([key], { label, help }, [
    radio(automatic, false),
    radio(own, true),
    list && chips(form, list, { label, onChange }),
  ]);
}

async function useLearnedGraph(form) {
  const { items } = await read("runs?status=succeeded&limit=1000", { signal: form.signal });
  const options = items
    .filter((run) => run.edges !== null)
    .map((run) => ({
      value: run.id,
      label: run.name ?? run.id,
      note: `${run.edges} edges, ${moment(run.finished_at)}`,
    }));
  if (!options.length) throw new Error("No run has discovered a graph yet.");
  const [run] = (await pick({ title: "The graph of a run", options, typed: "never" })) ?? [];
  if (!run) return;
  const { keys } = await read(`runs/${run}/diagram`, { signal: form.signal });
  for (const [key, value] of Object.entries(keys)) form.change([key], form.draft.get(key) ?? value);
}

function diagram(form) {
  const dag = form.draft.get("dag");
  function asText(on) {
    form.scratch.isPasting = on;
    form.change(["dag"], undefined);
  }
  if (Array.isArray(dag) || (dag === undefined && !form.scratch.isPasting)) {
    const others = [
      press("Paste from dagitty", () => asText(true)),
      button("Use the graph of a run", () => useLearnedGraph(form), { class: "small" }),
    ];
    return labelled(
      ["dag"],
      { label: "Diagram" },
      edges(form, "dag", "diagram edge", !dag && others),
    );
  }
  const text = textInput(form, ["dag"], { label: "Diagram as text", tag: "textarea", rows: 7 });
  const remove = row(press("Remove the diagram", () => asText(false)));
  if (/^pag\b/.test(dag ?? "") && !form.scratch.isPasting) {
    const help = "It was learned from data, so a missing edge is weak evidence.";
    return labelled(["dag"], { label: "Diagram", help }, [
      fold("A discovered graph", false, text),
      remove,
    ]);
  }
  const help =
    "Dagitty's model code, such as `age -> dose -> died`. Mark what is not recorded as `[latent]`.";
  return labelled(["dag"], { label: "Diagram", help }, [text, remove]);
}

export function diagramPart(form) {
  if (!form.draft.uses("dag")) return null;
  if (!form.draft.uses("adjust")) {
    return card(
      "Your diagram",
      "Each pair with no edge is a claim, which the check tests against the data.",
      diagram(form),
    );
  }
  const covariates = ownList(form, "adjust", {
    label: "Covariates",
    help: "With no diagram, no tiers and no list, only the site is adjusted for.",
    automatic: "Choose them from the diagram, or else from the order in time",
    own: "Use my list",
  });
  return card("What to adjust for", null, covariates, diagram(form));
}

export function knowledgePart(form) {
  const { draft } = form;
  const anySet = (...keys) => keys.some((key) => draft.uses(key) && draft.get(key) !== undefined);
  const analysis = draft.choice("analysis");
  if (analysis === "describe" && !anySet("required", "forbidden", "randomised")) return null;
  const known = [
    labelled(
      ["required"],
      { label: "Edges that must be there" },
      edges(form, "required", "required edge"),
    ),
    labelled(
      ["forbidden"],
      { label: "Edges that cannot be" },
      edges(form, "forbidden", "forbidden edge"),
    ),
  ];
  const hidden = [
    [undefined, "May be at work (default)"],
    [false, "Assume that there are none"],
  ];
  return card(
    "What is known",
    null,
    analysis === "discover" ? known : fold("Known edges", anySet("required", "forbidden"), known),
    chipsField(form, ["randomised"], {
      label: "Randomised",
      help: "Columns that nothing causes, recorded or not, such as a trial's arm.",
    }),
    draft.uses("no-causes") &&
      fold(
        "Columns with no causes, and hidden causes",
        anySet("no-causes", "hidden-causes"),
        ownList(form, "no-causes", {
          label: "Columns that no other column causes",
          automatic: "Those named age, sex, gender, race or ethnicity",
          own: "Only those that I pick",
        }),
        draft.uses("hidden-causes") &&
          selectField(
            form,
            ["hidden-causes"],
            { label: "Hidden causes", help: "Something unrecorded that causes two columns." },
            hidden,
          ),
      ),
  );
}
