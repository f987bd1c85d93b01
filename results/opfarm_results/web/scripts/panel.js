// The sheet that slides over a report, for a cell or for a node.
import { h } from "./dom.js";
import { change } from "./view.js";

export const PANEL_SHUT = { row: "", target: "", case: "" };

/** `wanted` tells whether the view still asks for it, in which case closing it changes the view. */
export function panel(titleId, wanted) {
  // A drag that selects text and ends outside is also a click on the dialog, so both of its ends must be.
  let outside = false;
  const dialog = h("dialog.panel", {
    "aria-labelledby": titleId,
    onclose: () => wanted() && !dialog.open && change(PANEL_SHUT),
    onpointerdown: ({ target }) => (outside = target === dialog),
    onclick: ({ clientX }) => outside && clientX < dialog.getBoundingClientRect().left && dialog.close(),
  });
  return dialog;
}
