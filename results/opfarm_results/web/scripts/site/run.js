// One run: its progress while it goes, and then its report.
import { grouped, h, listing, textList } from "../dom.js";
import { showReport } from "../report.js";
import { view } from "../view.js";
import { actionButton, askAgain, complain, confirmed } from "./alerts.js";
import { DEADLINES, call, get, getJudged, query } from "./api.js";
import { follow, refresh } from "./fresh.js";
import { launchNotes } from "./launch.js";
import { link, pageTitle, progressBar, stateWord } from "./parts.js";

const DOWNLOADS = {
  html: "HTML, one file",
  json: "JSON",
  csv: "CSV of results",
  "csv-matrix": "CSV of the matrix",
  md: "Markdown",
  junit: "JUnit XML",
  zip: "Bundle",
};

const showsProgress = (run) => run.state === "running" && !view().has("partial");
const runNotes = (run, otherwise) => textList("ul.notes.launched", launchNotes(run.id) ?? otherwise);

/** Whether drawing a report anew would take something away from its reader. */
const isBeingRead = (main) =>
  scrollY > 0 ||
  !getSelection().isCollapsed ||
  Boolean(main.querySelector("[open], [aria-expanded=true], :focus-visible, select:focus"));

export function runPage(main, { visitor, signal }) {
  let name = view().get("run");
  let report = null;
  let latestWanted = false;
  const wantLatest = () => {
    latestWanted = true;
    askAgain();
  };
  const behind = h(
    "p.behind",
    { role: "status", hidden: true },
    "This run has changed. ",
    h("button.link", { type: "button", onclick: wantLatest }, "Show the latest"),
  );
  const isDue = (run) =>
    !report || (report.edition !== run.edition && (latestWanted || !isBeingRead(main)));
  const orders = (run) => visitor.role !== "viewer" && orderButton(run, wantLatest);

  async function ask() {
    const run = await get("/site/run", { name }, signal);
    name = run.id; // A label would move on to the next run that has it.
    const wanted = isDue(run) && !showsProgress(run);
    return { run, summary: wanted && (await getJudged("/site/summary", { run: run.id }, signal)) };
  }
  function draw({ run, summary }) {
    if (isDue(run) && (summary || showsProgress(run))) {
      const position = report && [scrollX, scrollY];
      report?.leave.abort();
      report = summary ? { edition: run.edition, leave: new AbortController() } : null;
      latestWanted = false;
      if (report) {
        drawRunReport(main, run, summary, orders(run), report.leave.signal);
        main.append(behind);
        if (position) scrollTo(...position);
      } else refresh(main, runProgress(run, orders(run)));
    }
    behind.hidden = !report || report.edition === run.edition;
  }
  signal.addEventListener("abort", () => report?.leave.abort());
  follow(ask, draw, signal);
}

/** Cancel or Resume, whichever the run's state allows. */
function orderButton(run, done) {
  const order = (verb, seconds) =>
    call("POST", `/api/v1/runs/${encodeURIComponent(run.id)}/${verb}`, { seconds }).then(done);
  const resume = async () => {
    if (!run.question || (await confirmed(run.question, "Resume"))) await order("resume", DEADLINES.judging);
  };
  const cancel = () => order("cancel");
  if (run.state === "running") return actionButton("Cancel", cancel, "The run was not cancelled.");
  return run.can_resume && actionButton("Resume", resume, "The run was not resumed.");
}

function runProgress(run, order) {
  const line = ({ worker, done, total, waiting_for: reason }) => [
    worker,
    progressBar(done, total),
    `${grouped(done)}/${grouped(total)}`,
    reason && h("span.mixed", `waiting: ${reason}`),
  ];
  const early = link({ page: "run", run: run.id, partial: 1 }, "Results so far");
  return [
    pageTitle(run.title, [stateWord(run.state), " ", run.size], early, order),
    runNotes(run, run.notes),
    h(
      "section.following",
      listing(["Worker", "Progress", "Results", ""], run.workers.map(line)),
      h("p.note", run.phase),
    ),
  ];
}

function drawRunReport(main, run, summary, order, signal) {
  const source = {
    details: (row) => getJudged("/site/row", { run: run.id, row, cases: summary.cases.length }, signal),
    failed: (error) => complain("The cell could not be opened.", error),
    cellLinks: (row, target) =>
      link({ page: "history", type: row.dtype, row: row.name, target: target.target }, "History"),
    actions: h(
      "div.actions",
      run.state === "running" && link({ page: "run", run: run.id }, "Progress"),
      link({ page: "diff", new: run.id }, "Compare"),
      order,
      downloads(run, signal),
    ),
  };
  document.title = `opfarm: ${summary.title}`;
  showReport(main, summary, source, signal);
  main.querySelector(".title").after(runNotes(run, []));
}

function downloads(run, signal) {
  const item = ([format, text]) =>
    h("li", h("a", { href: `/api/v1/report?${query({ run: run.id, format })}`, download: true }, text));
  const items = h("ul", Object.entries(DOWNLOADS).map(item));
  const menu = h("details.menu", h("summary.button", "Download"), items);
  addEventListener("click", ({ target }) => (menu.open &&= menu.contains(target)), { signal });
  return menu;
}
