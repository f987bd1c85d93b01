// Keeps a page up to date, without taking away what its user has selected, focused or opened.
import { h } from "../dom.js";
import { warn } from "./alerts.js";
import { Unanswered, cause, get } from "./api.js";

const PAUSE_MILLISECONDS = { least: 2000, most: 20_000 };
const OUTAGE = "The farm does not answer, so this page may be out of date. It will catch up by itself.";

/** Draws each new answer of `ask` until `signal` aborts. While asking fails, a warning says so. */
export async function follow(ask, draw, signal) {
  let drawn;
  signal?.addEventListener("abort", () => warn(ask, null));
  while (!signal?.aborted) {
    const started = performance.now();
    const { least, most } = PAUSE_MILLISECONDS;
    try {
      const answer = await ask();
      if (signal?.aborted) return;
      if (answer !== drawn) draw(answer);
      drawn = answer;
      warn(ask, null);
      // What takes the farm long to answer is asked for less often.
      await pause(Math.min(most, Math.max(least, 4 * (performance.now() - started))));
    } catch (error) {
      if (signal?.aborted) return;
      warn(ask, error instanceof Unanswered ? OUTAGE : cause(error));
      await pause(least);
    }
  }
}

/** An action of the user's ends it early. In a hidden tab it lasts until that is shown again. */
function pause(milliseconds) {
  const over = new AbortController();
  return new Promise((resolve) => {
    const end = () => document.hidden || resolve();
    setTimeout(end, milliseconds);
    addEventListener("acted", end, { signal: over.signal });
    document.addEventListener("visibilitychange", end, { signal: over.signal });
  }).finally(() => over.abort());
}

/** Makes `ask` repeat its answer for as long as no run has changed. */
export function untilRunsChange(ask, signal) {
  let known = {};
  return async () => {
    const revision = await get("/site/revision", {}, signal);
    if (revision !== known.revision) known = { revision, answer: await ask() };
    return known.answer;
  };
}

const stopsIn = (element) => [...element.querySelectorAll("a, button, select, summary")];

/** Notes where in a page the focus is. What it gives puts it there in another, unless the user has moved on. */
export function rememberFocus(page) {
  const place = stopsIn(page).indexOf(document.activeElement);
  return (next) => {
    const stops = stopsIn(next);
    if (document.activeElement === document.body) stops[Math.min(place, stops.length - 1)]?.focus();
  };
}

/** As `put`, but the nodes that stay the same stay in place. */
export function refresh(element, ...children) {
  const [focused, place] = [document.activeElement, stopsIn(element).indexOf(document.activeElement)];
  mergeChildren(element, h("div", children));
  if (!focused.isConnected) stopsIn(element)[place]?.focus({ preventScroll: true });
}

function mergeChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, likenessOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = spare.get(likenessOf(child))?.shift();
    if (kept && !kept.isEqualNode(child)) mergeChildren(kept, child);
    return kept ?? child;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

/** Two nodes stand for the same thing if this is equal. Items and buttons also go by their first words. */
function likenessOf(node) {
  if (node instanceof Text) return node.data;
  const attributes = [...node.attributes].filter(({ name }) => !["open", "aria-busy"].includes(name));
  const words = node.matches("tr, li, details, button") && firstText(node);
  return JSON.stringify([node.tagName, attributes.map(({ name, value }) => [name, value]), words]);
}

const firstText = (node) => (node.firstChild ? firstText(node.firstChild) : node.textContent);
