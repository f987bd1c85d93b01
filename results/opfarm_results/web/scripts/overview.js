// What stands around the matrix: scores, findings and traits.
import { folded, h, listing, textList } from "./dom.js";
import { address, change, view } from "./view.js";

export function shareBar(shares) {
  const parts = ["good", "bad", "mixed", "none"].map(
    (tone, index) => shares[index] > 0 && h(`i.${tone}`, { style: { flexGrow: shares[index] } }),
  );
  return h("span.shares", { "aria-hidden": "true" }, parts);
}

/** Leads to the page of a target's device. The address is made late, so that it keeps the filters of the moment. */
export function deviceLink(target, ...content) {
  const renew = () => (anchor.href = address({ of: target.id }, view()));
  const anchor = h("a", { onpointerdown: renew, onfocus: renew, onclick: renew }, content);
  renew();
  return anchor;
}

export function scoreCard(target) {
  const [backend, ...rest] = target.heading;
  const { fraction, breakdown, tone, shares } = target.score;
  const [passed, total] = fraction.split("/");
  const name = [h("b", backend), rest.map((part) => [" ", h("span", part)])];
  return h(
    "li",
    h("span.name", deviceLink(target, name)),
    h("span.fraction", h("b", passed), `/${total}`),
    shareBar(shares),
    h(`small.${tone}`, breakdown || "all passed"),
  );
}

export function scores(results) {
  const targets = [...results.targets];
  const many = targets.length > 11;
  if (many) targets.sort((a, b) => b.score.shares[1] - a.score.shares[1]);
  const absentCard = (name) =>
    h(
      "li",
      h("span.name", h("b", name)),
      h("span.fraction", h("b.mixed", "absent")),
      shareBar([0, 0, 0, 1]),
      h("small.mixed", "nothing was measured"),
    );
  const list = folded(h("ul.scores", results.absent.map(absentCard), targets.map(scoreCard)), 10, "targets");
  return h(
    "section",
    h("h2", "Cases passed", h("small", many && "most failures first; ", "a card opens its device")),
    list,
  );
}

export function findings(results) {
  const list = h(
    "ol.findings",
    results.highlights.map((top) => finding(results, top)),
  );
  return h(
    "section",
    h("h2", "Findings"),
    results.highlights.length ? folded(list, 3, "findings") : h("p", results.all_clear),
    textList("ul.notes", results.notes),
  );
}

function finding(results, top) {
  const [target, { id, row: place }] = [results.targets[top.spot[0]], results.cases[top.spot[1]]];
  const row = results.rows[place];
  const onclick = () => change({ type: row.dtype, row: row.name, target: target.id, case: id });
  return h(
    "li",
    h("button.link", { type: "button", onclick }, top.title),
    h("p", h("code", top.case), ` on ${top.on}, ${top.observed} ${top.excess}`),
  );
}

export function traitTable({ trait_words: [title, header, legend] }, rows) {
  return (
    rows.length > 0 && h("section", h("h2", title), listing(["target", ...header], rows), h("p.note", legend))
  );
}
