// The list of runs.
import { grouped, h, listing, put } from "../dom.js";
import { address } from "../view.js";
import { get } from "./api.js";
import { follow, refresh, untilRunsChange } from "./fresh.js";
import { pageTitle, progressBar, runLink, stateWord, when } from "./parts.js";

export function runsPage(main, { visitor, signal }) {
  const list = h("section", loading());
  const launch =
    visitor.role !== "viewer" && h("a.button.primary", { href: address({ page: "launch" }) }, "New run");
  put(main, pageTitle("Runs", "The latest first.", launch), list);
  const line = ({ run, standing, total }) => [
    runLink(run),
    [
      stateWord(run.absent.length > 0 ? "incomplete" : run.state, standing),
      run.state === "running" && progressBar(run.done, total),
    ],
    run.suites.join(", "),
    grouped(run.cases),
    grouped(run.targets),
    when(run.created),
  ];
  const draw = (runs) => {
    const header = ["Run", "State", "Suites", "Cases", "Targets", "Started"];
    refresh(list, runs.length ? listing(header, runs.map(line)) : h("p.empty", "There are no runs yet."));
  };
  const ask = () => get("/site/runs", {}, signal);
  follow(untilRunsChange(ask, signal), draw, signal);
}
