// The matrix: filters, a tab for each data type, and the chosen type's tables.
import { counted, factList, h, put } from "./dom.js";
import { filtered, filters, switchedOn } from "./filters.js";
import { columnsOf, sheet } from "./sheet.js";
import { change, view } from "./view.js";

export function matrix(results) {
  const controls = filters(results);
  const types = [...new Set(results.sheets.map(({ dtype }) => dtype))];
  const tabs = types.map((type) => h("button", { type: "button", onclick: () => change({ type }) }));
  const sheets = h("div.sheets");
  let drawn;

  function draw(rows, targets) {
    const byDevice = switchedOn(results, "devices");
    const section = (some) => [
      byDevice && h("h3", results.devices[some[0].device]),
      ...[...Map.groupBy(rows, (row) => row.sheet)].map(([each, own]) =>
        sheet(results, own, columnsOf(each, some, switchedOn(results, "group"))),
      ),
    ];
    put(sheets, [...Map.groupBy(targets, (target) => byDevice && target.device).values()].map(section));
  }

  function update() {
    controls.update();
    const { rows, targets } = filtered(results);
    const byType = Map.groupBy(rows, (row) => row.dtype);
    const type = byType.has(view().get("type")) ? view().get("type") : rows[0]?.dtype;
    // Opening a cell changes the view and not the table, which must keep its scroll position and focus.
    const keys = ["op", "status", "on", "disagree", "group", "devices"];
    const wanted = JSON.stringify([type, keys.map((key) => view().getAll(key))]);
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
      tab.disabled = !own.length;
      tab.ariaPressed = types[index] === type;
    });
    if (type) draw(byType.get(type), targets);
    else put(sheets, h("p.empty", "No row matches these filters."));
  }

  const element = h(
    "section",
    h("h2", "Matrix"),
    controls.element,
    h("div.tabs", tabs),
    h("div.beside", sheets, legend(results)),
  );
  return { element, update };
}

function legend({ figures, legend: marks, targets }) {
  const identical = new Set(targets.map((target) => target.make)).size < targets.length;
  const all = identical
    ? [...marks, ["+N", "N more identical devices"], ["≠", "identical devices differ, and this is the worst"]]
    : marks;
  return h("aside.legend", h("p", figures), factList(all, "dl"));
}
