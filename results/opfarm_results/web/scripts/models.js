// The models of a report, from what models.py wrote: a verdict on each target, and the panel of one node.
import { alongGraph, topDecade, shareWords, statusOf } from "./along.js";
import { statusWord } from "./cell.js";
import { copyable, factList, folded, h, put, textList } from "./dom.js";
import { panel } from "./panel.js";
import { change, view } from "./view.js";

const OPEN_AT_FIRST = 5;
const CULPRITS_LISTED = 500;

/** With `targets`, it has only their verdicts. */
export function modelSections(results, targets) {
  const { legend } = results.models;
  const census = targets ? [] : results.models.census;
  const isChosen = (verdict) => !targets || targets.some(({ index }) => index === verdict.target);
  const shown = results.models.shown
    .map((model) => ({ ...model, verdicts: model.verdicts.filter(isChosen) }))
    .filter(({ verdicts }) => verdicts.length);
  if (!shown.length) return null;
  const list = h(
    "div.models",
    shown.map((model, place) => modelSection(results, model, place < OPEN_AT_FIRST)),
  );
  return [
    census.length > 0 && h("section", h("h2", "Models"), textList("ul", census)),
    folded(list, 10, "models"),
    h("p.note.under", legend),
  ];
}

function modelSection(results, model, open) {
  const high = topDecade(model);
  // Among many models, only failures are worth the room.
  const notable = ({ line }) => line.tone === "bad" || !results.models.census.length;
  const list = h(
    "div.verdicts",
    model.verdicts.map((verdict, place) =>
      verdictLine(results, { model, verdict, high }, open && place < OPEN_AT_FIRST && notable(verdict)),
    ),
  );
  return h("section", h("h2", model.title), folded(list, 10, "targets"), textList("ul.notes", model.notes));
}

/** Its body is drawn when it is first opened, since a page may have thousands. */
function verdictLine(results, shown, open) {
  const { line } = shown.verdict;
  const [, , ...names] = results.models.header;
  const figures = [line.judged, line.error, line.cosine].map((figure, place) =>
    h("span.note", `${names[place]} `, h("b", figure)),
  );
  const body = h("div");
  const ontoggle = () => body.hasChildNodes() || put(body, verdictBody(results, shown, body.clientWidth));
  const summary = h(
    "summary",
    h(`span.status.${line.tone}`, line.verdict),
    h("b.name", line.target),
    figures,
  );
  return h("details", { open, ontoggle }, summary, body);
}

function verdictBody(results, { model, verdict, high }, width) {
  const open = (node) =>
    change({ target: results.targets[verdict.target].id, case: model.cases[node][0], row: "" });
  const button = (node) =>
    h("li", h("button.link", { type: "button", onclick: () => open(node) }, model.cases[node][1]));
  const remark = ({ text, call, evidence }) =>
    h("div", h("p", text), h("p.note", call && [h("code", call), " "], evidence));
  const held = Object.values(verdict.statuses).flat();
  const wholes = held.filter((node) => node >= model.nodes);
  const culprits = verdict.culprits.slice(0, CULPRITS_LISTED);
  return [
    verdict.remarks.map(remark),
    held.length > wholes.length &&
      alongGraph({ model, verdict, statuses: results.statuses, high, width: width || 800, open }),
    h("div", folded(h("ul.culprits", [...wholes, ...culprits].map(button)), 6, "results")),
    verdict.command && h("figure", h("figcaption", "Next"), copyable(verdict.command)),
  ];
}

/** The panel that a node opens. It follows the view's `case` and `target`, as links from a diff give them. */
export function nodePanel(results) {
  const dialog = panel("node-title", chosen);

  function chosen() {
    const now = view();
    const [id, target] = [now.get("case"), results.targets.findIndex(({ id }) => id === now.get("target"))];
    for (const model of results.models.shown) {
      const node = model.cases.findIndex(([each]) => each === id);
      const verdict = node >= 0 && model.verdicts.find((each) => each.target === target);
      if (verdict && statusOf(verdict, node)) return { model, verdict, node };
    }
  }

  function update() {
    const found = chosen();
    if (!found) return dialog.close();
    put(
      dialog,
      nodeEvidence(results, found, () => dialog.close()),
    );
    if (!dialog.open) dialog.showModal();
  }
  return { element: results.models.shown.length > 0 && dialog, update };
}

function nodeEvidence(results, { model, verdict, node }, close) {
  const [id, name, call] = model.cases[node];
  const status = results.statuses.find((each) => each.name === statusOf(verdict, node));
  const details = verdict.details[node];
  const together = verdict.culprits.includes(node) && !status.failing;
  const facts = [
    ["Case", h("code", id)],
    ["Operator", call && h("code", call)],
    ["Error", shareWords(verdict.shares[node])],
    ["Fault", together && "It does not fail alone, but it does together with the other culprits."],
    ...(details?.facts ?? []),
  ];
  return h(
    "div.node",
    h(
      "header",
      h("h2", { id: "node-title" }, name),
      h("button", { type: "button", onclick: close }, "Close"),
      h("p", statusWord(status), h("span.note", `${model.title} on ${verdict.line.target}`)),
    ),
    h(
      "div.evidence",
      factList(facts.filter(([, value]) => value)),
      !details && h("p.note", "The JSON report has this node's values."),
      details?.message && h("pre", details.message),
      details?.command && h("figure", h("figcaption", details.command_title), copyable(details.command)),
    ),
  );
}
