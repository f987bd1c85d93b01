// The panel that a cell opens: its cases, and the evidence for one of them.
import { chooser, copyable, factList, grouped, h, put } from "./dom.js";
import { elementTable } from "./element.js";
import { panel } from "./panel.js";
import { errorPlot, histogram } from "./plots.js";
import { findingMarks, markParts, scoreWords } from "./sheet.js";
import { change, view } from "./view.js";

const CASES_LISTED = 300;

export const statusWord = ({ name, tone }) => h(`span.status.${tone}`, name);

/** `source.details(row)` gives what details.py wrote, and `source.cellLinks` adds a site's own links. */
export function cellPanel(results, source) {
  const dialog = panel("cell-title", () => view().has("row"));
  const evidence = h("div.evidence");
  let drawn = {};

  async function update() {
    const now = view();
    const row = results.rows.find(({ dtype, name }) => dtype === now.get("type") && name === now.get("row"));
    const target = results.targets.find(({ id }) => id === now.get("target"));
    if (!row || !target) return dialog.close();
    const details = await (drawn.row === row ? drawn.details : source.details(row.index));
    if (String(now) !== String(view()) || !dialog.isConnected) return;

    const order = results.worstFirst(row, target);
    const index =
      order.find((each) => results.cases[each].id === now.get("case")) ?? details[target.index].lead;
    const cell = { results, row, target, details, index };
    if (drawn.row !== row || drawn.target !== target) {
      put(
        dialog,
        h(
          "div",
          panelHeader(cell, source, () => dialog.close()),
          caseList(cell, order),
          evidence,
        ),
      );
      if (dialog.open) dialog.querySelector("select").focus();
    }
    drawn = cell;
    if (!dialog.open) dialog.showModal();
    for (const button of dialog.querySelectorAll(".cases button"))
      button.ariaPressed = button.value === String(index);
    if (order.length) put(evidence, caseEvidence(cell), plots(cell, evidence.clientWidth));
    else put(evidence, h("p.note", "No case of this row calls this target's kernel."));
    dialog.querySelector(".cases [aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
  }
  return { element: dialog, update };
}

function panelHeader({ results, row, target }, source, close) {
  const { mark, score, tolerated } = results.cell(row, target);
  const option = (each) => h("option", { value: each.id, selected: each === target }, each.heading.join(" "));
  const targets = h("select", { "aria-label": "Target" }, results.targets.map(option));
  return h(
    "header",
    h("h2", { id: "cell-title" }, row.name, " ", h("small", row.dtype)),
    h("button", { type: "button", onclick: close }, "Close"),
    h(
      "p",
      chooser(targets, (id) => change({ target: id })),
      h(`span.pill.${mark.tone}`, markParts(mark), findingMarks(tolerated)),
      h("span.note", scoreWords(score)),
      source.cellLinks?.(row, target),
    ),
  );
}

function caseList({ results, row, target, details }, order) {
  const known = details[target.index].cases;
  const line = (index) => {
    const { id, ordinary } = results.cases[index];
    const ulp = results.ulp(target, index);
    const onclick = () => change({ case: id });
    const name = id.replace(`${row.name}/${row.dtype}/`, "");
    return h(
      "tr",
      h(
        "td",
        h(
          known[index] ? "button.link" : "button.link.faint",
          { type: "button", value: index, onclick },
          name,
        ),
      ),
      h("td.note", ordinary ? "ordinary" : "extreme"),
      h(
        "td",
        statusWord(results.status(target, index)),
        " ",
        h("small.note", results.findingsOf(target, index).join(", ")),
      ),
      h("td.number", ulp !== null && grouped(ulp)),
    );
  };
  const header = h(
    "tr",
    ["Case", "Inputs", "Status"].map((name) => h("th", name)),
    h("th.number", `Max ${row.sheet.unit}`),
  );
  return h(
    "div.cases",
    h("table.listing", h("thead", header), h("tbody", order.slice(0, CASES_LISTED).map(line))),
    order.length > CASES_LISTED &&
      h("p.note", `These are the worst ${CASES_LISTED} of ${grouped(order.length)}.`),
  );
}

function caseEvidence({ results, row, target, details, index }) {
  const found = details[target.index].cases[index];
  const facts = [
    ["Call", found?.call && h("code", found.call)],
    ["Findings", results.findingsOf(target, index).join(", ")],
    ...(found?.facts ?? []),
  ];
  return [
    h("h3", h("code", results.cases[index].id), " ", statusWord(results.status(target, index))),
    factList(facts.filter(([, value]) => value)),
    !found && h("p.note", results.left_out),
    found?.message && h("pre", found.message),
    found?.inputs.length > 0 &&
      h("figure", h("figcaption", "Inputs"), factList(found.inputs, "dl.facts.inputs")),
    found?.elements.map(elementTable),
    found?.command && h("figure", h("figcaption", "Reproduce"), copyable(found.command)),
  ];
}

function plots({ results, row, target, details, index }, width) {
  const targets = [target, ...results.pick(view().getAll("on")).filter((other) => other !== target)];
  const plot = (pointsOf, words) => {
    const series = targets.map((each) => ({ label: each.heading.join(" "), points: pointsOf(each) }));
    return series.some(({ points }) => points.length) && errorPlot({ ...words, series, width });
  };
  const counts = details[target.index].cases[index]?.histogram;
  const { sweep } = results.cases[index];
  const swept = sweep ? row.cases.filter((other) => results.cases[other].sweep === sweep) : [];
  const bySize = (each) =>
    swept
      .filter((other) => results.ulp(each, other) !== null)
      .map((other) => [Math.log2(results.cases[other].size || 1), Number(results.ulp(each, other))]);
  return [
    plot(bySize, { title: `Max ${row.sheet.unit} by size`, note: "elements in the largest input" }),
    plot((each) => details[each.index].binades, {
      title: `Max ${row.sheet.unit} by input magnitude`,
      note: "all cases of the row; exact results have no mark",
    }),
    counts?.some(Boolean) && histogram(counts, row.sheet.unit),
  ];
}
