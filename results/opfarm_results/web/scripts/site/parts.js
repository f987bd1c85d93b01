// What the site's pages share.
import { h, put } from "../dom.js";
import { address } from "../view.js";
import { cause } from "./api.js";

const TONES = {
  ...{ complete: "good", idle: "good", fix: "good" },
  ...{ running: "active", busy: "active" },
  ...{ incomplete: "mixed", interrupted: "mixed", drained: "mixed", change: "mixed" },
  ...{ offline: "bad", quarantined: "bad", regression: "bad" },
};

export const stateWord = (state, text = state) => h(`span.status.${TONES[state] ?? "none"}`, text);
export const link = (changes, ...text) => h("a", { href: address(changes) }, text);
export const runLink = ({ id, label, older_rules }, more = {}) => [
  link({ page: "run", run: id, ...more }, id),
  label && ` ${label}`,
  older_rules && h("span.note", " (measured by older rules)"),
];
export const ownLine = (text) => h("div", text);

export function pageTitle(text, note, ...actions) {
  document.title = `opfarm: ${text}`;
  return h("div.title", h("div", h("h1", text), h("p.note", note)), h("div.actions", actions));
}

export function when(time) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  return time ? h("time", { datetime: time }, new Date(time).toLocaleString(undefined, style)) : "never";
}

export function progressBar(done, total) {
  return h(
    "span.progress",
    h("progress", { value: done, max: total }),
    `${Math.floor((100 * done) / total)}%`,
  );
}

export function complain(error) {
  if (error?.name !== "AbortError") put(document.querySelector("body > .problem"), error && cause(error));
}

/** A button that waits for what it does, and shows why that failed. */
export function actionButton(text, action, kind = "button") {
  const onclick = async ({ currentTarget: button }) => {
    button.disabled = true;
    await action().then(() => complain(null), complain);
    button.disabled = false;
    button.focus();
  };
  return h(kind, { type: "button", onclick }, text);
}

/** Draws what `ask` gives, and again whenever that changes. A farm that is away is asked until it is back. */
export async function follow(ask, draw, signal, milliseconds = 2000) {
  let [drawn, failed] = [null, false];
  while (!signal.aborted) {
    try {
      const answer = drawn && document.hidden ? JSON.parse(drawn) : await ask();
      if (failed) complain(null);
      failed = false;
      if (drawn !== (drawn = JSON.stringify(answer)) && keepingFocus(() => draw(answer)) === "stop") return;
    } catch (error) {
      complain(error);
      failed = true;
    }
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

function keepingFocus(draw) {
  const stops = () => [...document.querySelectorAll("main :is(a, button, summary)")];
  const [focused, place] = [document.activeElement, stops().indexOf(document.activeElement)];
  const result = draw();
  if (!focused.isConnected) stops()[place]?.focus({ preventScroll: true });
  return result;
}
