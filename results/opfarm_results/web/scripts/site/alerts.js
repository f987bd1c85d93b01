// What the site tells its user above every page, and what it asks before it acts.
import { h, put } from "../dom.js";
import { cause } from "./api.js";

const warningLine = h("p.warning", { role: "status" });
const problemLine = h("p.problem", { role: "alert" });
export const alertLines = h("div.alerts", warningLine, problemLine);

const warnings = new Map();

/** A warning stands until its `owner` gives null. Each has its own, so none clears another's. */
export function warn(owner, text) {
  if (text) warnings.set(owner, text);
  else warnings.delete(owner);
  const [first = ""] = warnings.values();
  if (warningLine.textContent !== first) put(warningLine, first);
}

/** Says what failed and why. It stays until it is dismissed, or the user does something else. */
export function complain(failure, error) {
  if (error.name === "AbortError") return;
  const dismiss = h("button.link", { type: "button", onclick: stopComplaining }, "Dismiss");
  put(problemLine, h("span", failure, " ", cause(error)), dismiss);
}

export const stopComplaining = () => put(problemLine);

/** Has whatever follows the farm ask it now. */
export const askAgain = () => dispatchEvent(new Event("acted"));

/** If the action fails, the user is told `failure`, which is a sentence, and its cause. */
export async function attempt(action, failure) {
  stopComplaining();
  try {
    await action();
  } catch (error) {
    complain(failure, error);
  } finally {
    askAgain();
  }
}

/** A button that waits for what it does, and says if that failed. It keeps the focus meanwhile. */
export function actionButton(text, action, failure, kind = "button") {
  let waiting = false;
  const onclick = async ({ currentTarget: button }) => {
    if (waiting) return;
    button.ariaBusy = waiting = true;
    await attempt(action, failure);
    button.ariaBusy = null;
    waiting = false;
  };
  return h(kind, { type: "button", onclick }, text);
}

/** Asks before a long run. The focus is on the way out, so that a second Enter starts nothing. */
export function confirmed(question, verb) {
  const answer = (value) => () => dialog.close(value);
  const dialog = h(
    "dialog.question",
    { "aria-labelledby": "question-title" },
    h("h2", { id: "question-title" }, `${verb} a long run?`),
    h("p", question),
    h(
      "div.actions",
      h("button", { type: "button", autofocus: true, onclick: answer("no") }, "Not now"),
      h("button.primary", { type: "button", onclick: answer("yes") }, `${verb} it`),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  addEventListener("hashchange", answer("no"), { once: true });
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
