// The server's verdict on the draft, kept up to date, and the button that starts the run.

import { read, repeat } from "../api.js";
import { button, element, prose, put } from "../dom.js";
import { goTo, shortened, showMistakes, slotOf } from "./slots.js";
import { press, redraw } from "./view.js";

const PAUSE = 300; // milliseconds without typing before the draft is checked

const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export class Review {
  #form;
  #verdict = { question: [], mistakes: [], doubts: [] };
  #isStale = true;
  #timer;
  #checking = new AbortController();
  #idempotencyKey;
  #status = element("span", { role: "status" });
  #words = element("div");
  #toDoubts = press("Show", () => goTo(this.panel), "Show what to check", { hidden: true });

  constructor(form) {
    this.#form = form;
    const start = button("Start the run", () => this.#start(), { class: "primary" });
    this.panel = element(
      "section",
      { class: "card setup-review", "aria-label": "Summary", tabindex: 0 },
      this.#words,
    );
    this.bar = element("div", { class: "setup-bar" }, this.#status, this.#toDoubts, start);
  }

  /** Call whenever the draft has changed. */
  schedule() {
    this.#idempotencyKey = randomKey();
    this.checkAgain();
  }

  /** The verdict also rests on the columns that the hub knows. */
  checkAgain() {
    this.#isStale = true;
    this.panel.ariaBusy = "true";
    this.#stop();
    const signal = AbortSignal.any([this.#form.signal, this.#checking.signal]);
    this.#timer = setTimeout(() => repeat(() => this.#check(signal), signal), PAUSE);
  }

  #stop() {
    clearTimeout(this.#timer);
    this.#checking.abort();
    this.#checking = new AbortController();
  }

  async #check(signal) {
    const body = JSON.stringify(this.#form.draft.forRun);
    try {
      this.#verdict = await read("specs/check", { method: "POST", body, signal });
    } catch (error) {
      if (!signal.aborted) this.#say("faint", "Not checked");
      throw error;
    }
    this.#isStale = false;
    this.panel.ariaBusy = "false";
    this.draw();
    return true;
  }

  async #start() {
    const { draft, signal } = this.#form;
    const request = {
      body: JSON.stringify(draft.forRun),
      headers: { "Idempotency-Key": this.#idempotencyKey },
    };
    let run;
    try {
      await this.#check(signal);
      const [first] = this.#verdict.mistakes;
      if (first) return this.#show(first);
      run = await read("runs", { method: "POST", ...request });
    } catch (error) {
      // The page tries again by itself to reach the hub, but never to start a run.
      if (error.isOutage) this.#say("setup-wrong", "No answer. Press Start again.");
      throw error;
    }
    this.#stop();
    draft.forget();
    location.hash = `#/runs/${run.id}`;
  }

  get #parts() {
    return this.panel.parentElement.firstElementChild;
  }

  #show(mistake) {
    if (!slotOf(this.#parts, mistake) || this.#form.scratch.search) {
      this.#form.scratch.search = ""; // which may hide the column's row
      this.#form.draw();
    }
    goTo(slotOf(this.#parts, mistake) ?? this.panel);
  }

  /** The name of the field at which a mistake shows. */
  #where(mistake) {
    const at = mistake.path.indexOf("columns");
    if (at >= 0 && at + 1 < mistake.path.length) return `Column ${mistake.path[at + 1]}`;
    return slotOf(this.#parts, mistake)?.closest("[aria-label]").ariaLabel ?? mistake.key;
  }

  #say(style, text) {
    this.#status.className = style;
    if (this.#status.textContent !== text) put(this.#status, text);
  }

  draw() {
    const { question, mistakes, doubts } = this.#verdict;
    for (const root of [this.#parts, ...document.querySelectorAll("dialog")])
      showMistakes(root, mistakes);
    const item = (mistake) =>
      element(
        "li",
        {},
        press(
          [element("b", {}, this.#where(mistake)), " ", prose(shortened(mistake))],
          () => this.#show(mistake),
          null,
          { class: "setup-link" },
        ),
      );
    redraw(this.#words, [
      doubts.length > 0 && [
        element("h2", {}, "To check"),
        doubts.map((message) => element("p", { class: "warning" }, prose(shortened({ message })))),
      ],
      element("h2", {}, mistakes.length ? "To mend first" : "What you are asking"),
      mistakes.length > 0 && element("ul", { class: "setup-faults" }, mistakes.map(item)),
      question.map((sentence) => element("p", { class: "setup-sentence" }, sentence)),
    ]);
    if (this.#isStale) return;
    this.#toDoubts.hidden = !doubts.length;
    if (mistakes.length) this.#say("setup-wrong", `${mistakes.length} to mend`);
    else if (doubts.length) this.#say("setup-unknown", `${doubts.length} to check`);
    else this.#say("setup-ready", "Ready");
  }
}
