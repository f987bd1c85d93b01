// One cell across runs.
import { h, listing } from "../dom.js";
import { markParts, scoreWords } from "../sheet.js";
import { view } from "../view.js";
import { getJudged } from "./api.js";
import { follow, refresh, untilRunsChange } from "./fresh.js";
import { ownLine, pageTitle, runLink, when } from "./parts.js";

export function historyPage(main, { signal }) {
  const { type, row, target } = Object.fromEntries(view());
  const ask = () => getJudged("/site/history", { dtype: type, row, target }, signal);
  const line = ({ run, cell: { mark, score }, changes }) => [
    runLink(run, { type, row, target }),
    h(`span.pill.${mark.tone}`, markParts(mark)),
    scoreWords(score),
    run.profile,
    when(run.created),
    changes.map(ownLine),
  ];
  const draw = (runs) => {
    const changed = runs.some(({ changes }) => changes.length);
    const header = ["Run", "Max ULP", "Cases", "Profile", "Started", changed ? "Changed" : ""];
    refresh(
      main,
      pageTitle(`History of ${row} in ${type}`, `On ${target}, the latest run first.`),
      h("section", runs.length ? listing(header, runs.map(line)) : h("p.empty", "No run has this cell.")),
    );
  };
  follow(untilRunsChange(ask, signal), draw, signal);
}
