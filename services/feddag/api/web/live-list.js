// A list of the hub's, page by page, that keeps itself fresh.

import { poll, repeat } from "./api.js";
import { button, element, showTrouble } from "./dom.js";
import { patch } from "./patch.js";

/**
 * `filters()` gives the query's parameters. `draw(items, isCurrent)` gives the nodes; `isCurrent`
 * is false while the hub does not answer.
 */
export function liveList({ path, filters = () => ({}), draw, signal, turns = ["Newer", "Older"] }) {
  const node = element("div", {}, element("p", { class: "faint" }, "Loading…"));
  let [cursors, page, isCurrent, latest] = [[], null, true, 0];

  function turn(next) {
    cursors = next;
    return refresh().then(() => node.scrollIntoView({ block: "nearest" }));
  }

  function redraw() {
    if (!page) return;
    const pager = element(
      "div",
      { class: "row pager", "data-key": "pager" },
      cursors.length > 0 && button(turns[0], () => turn(cursors.slice(0, -1))),
      page.next && button(turns[1], () => turn([...cursors, page.next])),
    );
    patch(node, draw(page.items, isCurrent), pager);
  }

  async function refresh() {
    const asked = ++latest;
    const given = Object.entries({ ...filters(), cursor: cursors.at(-1), limit: 50 });
    try {
      const found = await poll(
        `${path}?${new URLSearchParams(given.filter(([, value]) => value))}`,
        signal,
      );
      if (asked === latest) [page, isCurrent] = [found, true];
    } catch (error) {
      if (asked === latest) isCurrent = false;
      throw error;
    } finally {
      redraw();
    }
  }

  /** After a change of the filters. */
  function restart() {
    cursors = [];
    refresh().catch((error) => signal.aborted || showTrouble(error));
  }

  repeat(refresh, signal);
  return { node, redraw, refresh, restart };
}
