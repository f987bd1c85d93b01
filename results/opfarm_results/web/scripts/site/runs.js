// The list of runs, and the form that launches one.
import { grouped, h, listing, put, typedList } from "../dom.js";
import { address } from "../view.js";
import { call, cause, get } from "./api.js";
import { follow, link, pageTitle, progressBar, runLink, stateWord, when } from "./parts.js";

/** By run id: what its launch left out, and why. */
export const launchNotes = new Map();

export async function runsPage(main, { visitor, signal }) {
  const list = h("section");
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
    put(list, runs.length ? listing(header, runs.map(line)) : h("p.empty", "There are no runs yet."));
  };
  await follow(() => get("/site/runs", {}, signal), draw, signal);
}

export function launchPage(main, { visitor }) {
  const field = (label, control, hint) =>
    h("div", h("label.field", label, control), hint && h("small.note", hint));
  const choice = (name, values, usual) =>
    h(
      "select",
      { name },
      values.map((value) => h("option", { selected: value === usual }, value)),
    );
  const lines = (name, placeholder) => h("textarea", { name, placeholder, rows: 2, spellcheck: "false" });
  const problem = h("p.problem", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    event.submitter.disabled = true;
    try {
      const launched = await call("POST", "/api/v1/runs", { body: runRequest(new FormData(event.target)) });
      launchNotes.set(launched.run, launched.notes);
      location.hash = address({ page: "run", run: launched.run });
    } catch (error) {
      put(problem, cause(error));
      event.submitter.disabled = false;
    }
  }
  put(
    main,
    pageTitle("New run", "What you leave empty means everything that the farm offers."),
    h(
      "form.launch",
      { onsubmit },
      h(
        "div.pair",
        field("Suite", choice("suite", visitor.suites, "quick")),
        field("Profile", choice("profile", visitor.profiles, "default")),
      ),
      field("Cases", lines("cases", "cos/*"), "Globs over case ids, one on a line."),
      field("Backends", lines("backends", "wgpu:vulkan"), "Specs, one on a line."),
      field("Targets", lines("on", "os=macos"), "KEY=GLOB over dimensions, one on a line."),
      h(
        "div",
        h("label.switch", h("input", { type: "checkbox", name: "pool" }), "Pool identical targets"),
        h("small.note", "They share one column, and its work."),
      ),
      h(
        "div.pair",
        field("Label", h("input", { name: "label" })),
        field("Priority", h("input", { name: "priority", type: "number", value: 0 })),
      ),
      problem,
      h("div.actions", h("button.primary", "Launch"), link({}, "Back to runs")),
    ),
  );
}

function runRequest(form) {
  const lines = (name) => typedList(form.get(name), "\n");
  return {
    suites: [{ name: form.get("suite") }],
    profile: { name: form.get("profile") },
    cases: lines("cases"),
    backends: lines("backends"),
    on: lines("on"),
    pool: form.has("pool"),
    label: form.get("label").trim() || null,
    priority: Number(form.get("priority")),
  };
}
