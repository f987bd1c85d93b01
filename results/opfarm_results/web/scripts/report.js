// A whole report, the same in the file and on the site.
import { cellPanel } from "./cell.js";
import { deviceList, oneDevice } from "./device.js";
import { h, put, textList } from "./dom.js";
import { MATRIX_KEYS, matrix } from "./matrix.js";
import { modelSections, nodePanel } from "./models.js";
import { findings, scores, traitTable } from "./overview.js";
import { Results } from "./results.js";
import { view } from "./view.js";

/** Draws it into `container`, and keeps it in step with the URL until `signal` aborts. */
export function showReport(container, summary, source, signal) {
  const results = new Results(summary);
  const [table, device] = [matrix(results), oneDevice(results)];
  const [cell, node] = [cellPanel(results, source), nodePanel(results)];
  const whole = h(
    "div",
    modelSections(results),
    results.cases.length
      ? [scores(results), findings(results), table.element]
      : textList("ul.notes", results.notes),
    traitTable(results, results.traits),
    deviceList(results),
  );
  const scrolled = scrollY > 0;
  put(
    container,
    h("div.title", h("div", h("h1", results.title), h("p.note", `${results.subtitle}.`)), source.actions),
    whole,
    device.element,
    cell.element,
    node.element,
  );

  const visited = new Set();
  /** A link that is opened or pasted leads to the matrix. Back leaves the scrolling to the browser. */
  function update(byLink) {
    whole.hidden = device.update();
    table.update();
    const isNew = byLink && !visited.has(location.hash);
    if (isNew && MATRIX_KEYS.some((key) => view().has(key))) table.element.scrollIntoView();
    visited.add(location.hash);
    node.update();
    cell.update().catch(source.failed);
  }
  addEventListener("hashchange", ({ isTrusted }) => update(isTrusted), { signal });
  update(!scrolled);
}
