// One run: its progress while it goes, and then its report.
import { counted, grouped, h, listing, put, textList } from "../dom.js";
import { showReport } from "../report.js";
import { view } from "../view.js";
import { call, get, query } from "./api.js";
import { actionButton, complain, follow, link, pageTitle, progressBar, stateWord } from "./parts.js";
import { launchNotes } from "./runs.js";

const DOWNLOADS = {
  html: "HTML, one file",
  json: "JSON",
  csv: "CSV of results",
  "csv-matrix": "CSV of the matrix",
  md: "Markdown",
  junit: "JUnit XML",
  zip: "Bundle",
};

export async function runPage(main, { visitor, signal, reopen }) {
  const run = await get("/api/v1/run", { name: view().get("run") }, signal);
  const path = `/api/v1/runs/${encodeURIComponent(run.id)}`;
  const mayLaunch = visitor.role !== "viewer";
  const order = (text, verb) =>
    mayLaunch && actionButton(text, () => call("POST", `${path}/${verb}`).then(reopen));
  const notes = textList("ul.notes", launchNotes.get(run.id) ?? []);

  if (run.state === "running" && !view().has("partial")) {
    const workers = h("section");
    const size = ` ${counted(run.cases, "case")} of ${run.suites.join(", ")} on ${counted(run.targets, "target")}.`;
    const name = `Run ${run.id}${run.label ? ` (${run.label})` : ""}`;
    const early = link({ page: "run", run: run.id, partial: 1 }, "Results so far");
    put(
      main,
      pageTitle(name, [stateWord(run.state), size], early, order("Cancel", "cancel")),
      workers,
      notes,
    );
    const draw = (progress) => {
      if (progress.state === "running") return put(workers, progressOf(progress));
      reopen();
      return "stop";
    };
    return follow(() => call("GET", `${path}/progress`, { signal }), draw, signal, 1000);
  }

  const summary = await get("/site/summary", { run: run.id }, signal);
  const source = {
    details: (row) => get("/site/row", { run: run.id, row }, signal),
    failed: complain,
    cellLinks: (row, target) =>
      link({ page: "history", type: row.dtype, row: row.name, target: target.target }, "History"),
    actions: h(
      "div.actions",
      run.state === "running" && link({ page: "run", run: run.id }, "Progress"),
      link({ page: "diff", new: run.id }, "Compare"),
      !["running", "complete"].includes(run.state) && order("Resume", "resume"),
      downloads(run),
    ),
  };
  document.title = `opfarm: ${summary.title}`;
  showReport(main, summary, source, signal);
  main.firstChild.after(notes);
}

function progressOf({ workers }) {
  const line = ({ worker, done, total, waiting_for: reason }) => [
    worker,
    progressBar(done, total),
    `${grouped(done)}/${grouped(total)}`,
    reason && `waiting: ${reason}`,
  ];
  const measured = workers.every(({ done, total }) => done === total);
  return [
    listing(["Worker", "Progress", "Results", ""], workers.map(line)),
    measured && h("p.note", "Everything is measured. Failures are being run again."),
  ];
}

function downloads(run) {
  const item = ([format, text]) =>
    h("li", h("a", { href: `/api/v1/report?${query({ run: run.id, format })}`, download: true }, text));
  return h("details.menu", h("summary.button", "Download"), h("ul", Object.entries(DOWNLOADS).map(item)));
}
