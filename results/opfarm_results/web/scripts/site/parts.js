// What the site's pages share.
import { h } from "../dom.js";
import { address } from "../view.js";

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
export const loading = () => h("p.note.loading", "Loading…");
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
    `${total ? Math.floor((100 * done) / total) : 100}%`,
  );
}
