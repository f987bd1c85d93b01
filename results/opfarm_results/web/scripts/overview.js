// What a report opens on, scores and findings, and what it ends with, the targets.
import { factList, folded, h, listing, textList } from "./dom.js";
import { change } from "./view.js";

export function shareBar(shares) {
  const parts = ["good", "bad", "mixed", "none"].map(
    (tone, index) => shares[index] > 0 && h(`i.${tone}`, { style: { flexGrow: shares[index] } }),
  );
  return h("span.shares", { "aria-hidden": "true" }, parts);
}

export function scores(results) {
  const targets = [...results.targets];
  const many = targets.length > 11;
  if (many) targets.sort((a, b) => b.score.shares[1] - a.score.shares[1]);
  const card = ({ heading: [backend, ...rest], score: { fraction, breakdown, tone, shares } }) => {
    const [passed, total] = fraction.split("/");
    return h(
      "li",
      h(
        "span.name",
        h("b", backend),
        rest.map((part) => [" ", h("span", part)]),
      ),
      h("span.fraction", h("b", passed), `/${total}`),
      shareBar(shares),
      h(`small.${tone}`, breakdown || "all passed"),
    );
  };
  const absentCard = (name) =>
    h(
      "li",
      h("span.name", h("b", name)),
      h("span.fraction", h("b.mixed", "absent")),
      shareBar([0, 0, 0, 1]),
      h("small.mixed", "nothing was measured"),
    );
  const list = folded(h("ul.scores", results.absent.map(absentCard), targets.map(card)), 10, "targets");
  return h("section", h("h2", "Cases passed", many && h("small", "most failures first")), list);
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

export function targetFacts({ traits, trait_words: [title, header, legend], targets }) {
  const facts = ({ id, heading, facts }) =>
    h("details", h("summary", heading.join(" ")), factList([["id", id], ...facts]));
  return [
    traits.length > 0 &&
      h("section", h("h2", title), listing(["target", ...header], traits), h("p.note", legend)),
    h("section", h("h2", "Targets"), h("div.targets", targets.map(facts))),
  ];
}
