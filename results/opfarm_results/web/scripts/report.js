// A whole report, the same in the file and on the site.
import { cellPanel } from "./cell.js";
import { h, put, textList } from "./dom.js";
import { matrix } from "./matrix.js";
import { modelSections, nodePanel } from "./models.js";
import { findings, scores, targetFacts } from "./overview.js";
import { Results } from "./results.js";

/** Draws it into `container`, and keeps it in step with the URL until `signal` aborts. */
export function showReport(container, summary, source, signal) {
  const results = new Results(summary);
  const [table, panel, node] = [matrix(results), cellPanel(results, source), nodePanel(results)];
  put(
    container,
    h("div.title", h("div", h("h1", results.title), h("p.note", `${results.subtitle}.`)), source.actions),
    modelSections(results),
    results.cases.length
      ? [scores(results), findings(results), table.element]
      : textList("ul.notes", results.notes),
    targetFacts(results),
    panel.element,
    node.element,
  );
  const update = () => {
    table.update();
    node.update();
    panel.update().catch(source.failed);
  };
  addEventListener("hashchange", update, { signal });
  update();
}
