// The matrix: filters, a tab for each data type, and the chosen type's tables.
import { counted, factList, h, put } from "./dom.js";
import { filtered, filters, switchedOn } from "./filters.js";
import { deviceLink } from "./overview.js";
import { columnsOf, failuresFirst, sheet } from "./sheet.js";
import { change, view } from "./view.js";

const FILTER_KEYS = ["op", "status", "on", "disagree", "group", "devices"];
export const MATRIX_KEYS = ["type", ...FILTER_KEYS];

export function matrix(results) {
  const controls = filters(results);
  const types = [...new Set(results.sheets.map(({ dtype }) => dtype))];
  const tabs = types.map((type) => h("button", { type: "button", onclick: () => change({ type }) }));
  const [tabStrip, sheets] = [h("div.tabs", tabs), h("div.sheets")];
  let drawn;

  function draw(rows, targets) {
    const byDevice = switchedOn(results, "devices");
    const section = (some) => [
      byDevice && h("h3", deviceLink(some[0], results.devices[some[0].device].name)),
      ...[...Map.groupBy(rows, (row) => row.sheet)].map(([each, own]) =>
        sheet(results, own, failuresFirst(results, own, columnsOf(each, some, switchedOn(results, "group")))),
      ),
    ];
    put(sheets, [...Map.groupBy(targets, (target) => byDevice && target.device).values()].map(section));
  }

  function update() {
    controls.update();
    const { rows, targets } = filtered(results);
    const byType = Map.groupBy(rows, (row) => row.dtype);
    const type = view().get("type") ?? rows[0]?.dtype;
    // Opening a cell changes the view and not the table, which must keep its scroll position and focus.
    const wanted = JSON.stringify([type, FILTER_KEYS.map((key) => view().getAll(key))]);
    if (wanted === drawn) return;
    drawn = wanted;
    tabs.forEach((tab, index) => {
      const own = byType.get(types[index]) ?? [];
      const failing = own.filter((row) => results.has(row, targets, "failing")).length;
      put(
        tab,
        types[index],
        " ",
        h("small", counted(own.length, "row"), failing > 0 && h("span.bad", `, ${failing} failing`)),
      );
      tab.disabled = !own.length && types[index] !== type;
      tab.ariaPressed = types[index] === type;
    });
    if (byType.has(type)) draw(byType.get(type), targets);
    else put(sheets, noRows(type, [...byType.keys()]));
    const chosen = tabs[types.indexOf(type)];
    if (chosen) tabStrip.scrollLeft = chosen.offsetLeft - (tabStrip.clientWidth - chosen.offsetWidth) / 2;
  }

  const element = h(
    "section",
    h("h2", "Matrix"),
    controls.element,
    tabStrip,
    h("div.beside", sheets, legend(results)),
  );
  return { element, update };
}

/** A type that was asked for stays chosen, since another's rows would be taken for its own. */
function noRows(type, others) {
  if (!others.length) return h("p.empty", "No row matches these filters.");
  const button = (other) =>
    h("button", { type: "button", onclick: () => change({ type: other }) }, `Show ${other}`);
  return h("p.empty", `No ${type} row matches these filters.`, others.map(button));
}

function legend({ figures, legend: marks, targets }) {
  const identical = new Set(targets.map((target) => target.make)).size < targets.length;
  const all = identical
    ? [...marks, ["+N", "N more identical devices"], ["≠", "identical devices differ, and this is the worst"]]
    : marks;
  return h("aside.legend", h("p", figures), factList(all, "dl"));
}
