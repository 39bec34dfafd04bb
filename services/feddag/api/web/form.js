// Setting up a study. Every part reads the draft and writes to it, and the server judges it.

import { readSites } from "./api.js";
import { element, heading, put, showTrouble } from "./dom.js";
import { Catalogue } from "./setup/catalogue.js";
import { columnsPart } from "./setup/columns.js";
import { Draft } from "./setup/draft.js";
import { diagramPart, knowledgePart } from "./setup/knowledge.js";
import { optionsPart, strayPart } from "./setup/options.js";
import { orderPart } from "./setup/order.js";
import { copyRun, originNote, toolbar } from "./setup/origin.js";
import { patientsPart } from "./setup/patients.js";
import { questionPart } from "./setup/question.js";
import { Review } from "./setup/review.js";
import { readSchema } from "./setup/schema.js";
import { redraw } from "./setup/view.js";

const TITLE = "New run";
const PARTS = [
  originNote,
  strayPart,
  questionPart,
  columnsPart,
  patientsPart,
  orderPart,
  diagramPart,
  knowledgePart,
  optionsPart,
];

/** What the parts share. */
class Form {
  /** Each is an element, with the function that gives its children. */
  views = new Map();
  /** What is typed or opened, but is no part of the spec. */
  scratch = {};

  constructor({ me, signal }, schema, sites) {
    Object.assign(this, { signal, schema, sites });
    this.draft = new Draft(me.id, schema);
    this.catalogue = new Catalogue(this);
    this.review = new Review(this);
  }

  /** Note a value whose own control already shows it. */
  note(path, value) {
    this.draft.set(path, value);
    this.review.schedule();
  }

  change(path, value) {
    this.note(path, value);
    this.draw();
  }

  draw() {
    for (const [node, children] of this.views) redraw(node, children(this));
    this.review.draw();
  }
}

export async function showForm({ main, me, signal, query }) {
  if (me.role === "viewer") {
    const why = "Your token is a viewer's, which reads runs but cannot start one. ";
    const how = "Ask your hub's administrator for a researcher's token.";
    put(main, heading(TITLE), element("p", { class: "note" }, why, how));
    return;
  }
  const [schema, sites] = await Promise.all([readSchema(signal), readSites(signal)]);
  const form = new Form({ me, signal }, schema, sites);
  if (query.has("from")) await copyRun(form, query);
  // The form serves without them.
  await form.catalogue.refresh().catch((error) => signal.aborted || showTrouble(error));

  const view = (children) => {
    const node = element("div");
    form.views.set(node, children);
    return node;
  };
  put(
    main,
    heading(TITLE, view(toolbar)),
    element(
      "div",
      { class: "setup" },
      element("div", { class: "setup-parts" }, PARTS.map(view)),
      form.review.panel,
      form.review.bar,
    ),
  );
  form.draw();
  form.review.schedule();
  form.catalogue.wait();
}
