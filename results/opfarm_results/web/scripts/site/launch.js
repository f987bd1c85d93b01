// The form that launches a run.
import { h, put, typedList } from "../dom.js";
import { address } from "../view.js";
import { complain, confirmed } from "./alerts.js";
import { DEADLINES, Refusal, Unanswered, call, cause, get } from "./api.js";
import { follow, refresh } from "./fresh.js";
import { link, pageTitle } from "./parts.js";

/** What a launch left out, and why. Only the browser that launched a run has these. */
export const launchNotes = (run) => JSON.parse(sessionStorage.getItem(`notes ${run}`));

export function launchPage(main, { signal }) {
  const backends = h("div.backends");
  let form;
  const draw = (choices) => {
    if (!form) {
      form = launchForm(choices, backends, signal);
      put(main, pageTitle("New run", "Only the suite and the profile are needed."), form);
    }
    refresh(backends, backendBoxes(choices.backends, new FormData(form).getAll("backend")));
  };
  follow(() => get("/site/choices", {}, signal), draw, signal);
}

const formField = (label, control, hint) =>
  h("div", h("label.field", label, control), hint && h("small.note", hint));
const linesField = (name, placeholder) => h("textarea", { name, placeholder, rows: 2, spellcheck: "false" });
const numberField = (name, attributes) => h("input", { name, type: "number", ...attributes });
const tickBox = (text, attributes) =>
  h("label.switch", { "data-choice": text }, h("input", { type: "checkbox", ...attributes }), text);
/** A hint names its flag, since the farm's notes and refusals speak of flags. */
const flagged = (hint, flag) => [`${hint} (`, h("code", flag), ")."];

function choiceField(name, values, usual) {
  const options = values.map((value) => h("option", { selected: value === usual }, value));
  return h("select", { name }, options);
}

/** A ticked backend stays when no worker offers it, so that the launch is refused and not widened. */
function backendBoxes(groups, ticked) {
  const offered = Object.values(groups).flat();
  const gone = ticked.filter((spec) => !offered.includes(spec));
  const group = ([heading, specs]) => {
    const boxes = specs.map((value) => tickBox(value, { name: "backend", value }));
    for (const { firstChild: box } of boxes) box.checked = ticked.includes(box.value);
    return specs.length > 0 && h("div", { role: "group", "aria-label": heading }, h("small", heading), boxes);
  };
  return Object.entries({ ...groups, "No longer offered": gone }).map(group);
}

function launchForm(choices, backends, signal) {
  const suite = choiceField("suite", Object.keys(choices.suites), "quick");
  const description = h("small.note");
  const drawing = h(
    "fieldset.triple",
    formField("Count", numberField("count", { min: 1, placeholder: choices.usual_count })),
    formField("Minutes", numberField("minutes", { min: 1 })),
    formField("Seed", numberField("seed", { min: 0, placeholder: "new" })),
  );
  const showSuite = () => {
    put(description, choices.suites[suite.value], ".");
    drawing.hidden = drawing.disabled = suite.value !== choices.drawing;
  };
  suite.addEventListener("change", showSuite);
  showSuite();

  const [problem, submit] = [h("p.problem", { role: "alert" }), h("button.primary", "Launch")];
  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = true;
    put(problem);
    await launchRun(runRequest(new FormData(event.target)), signal).catch((error) => {
      if (signal.aborted) return complain("The launch failed.", error);
      const advice = error instanceof Unanswered && " See the list of runs before you try again.";
      put(problem, cause(error), advice);
      problem.scrollIntoView({ block: "nearest" });
    });
    submit.ariaBusy = null;
  }
  return h(
    "form.launch",
    { onsubmit },
    h(
      "div",
      h(
        "div.pair",
        formField("Suite", suite),
        formField("Profile", choiceField("profile", choices.profiles, "default")),
      ),
      description,
    ),
    drawing,
    formField("Cases", linesField("cases", "cos/*"), flagged("Globs over ids, one on a line", "--case")),
    h(
      "fieldset",
      h("legend", "Backends"),
      backends,
      h("small.note", flagged("With none ticked or typed, a run takes the usual ones", "--backend")),
    ),
    formField("Other specs", linesField("specs", "tfjs@4.22.0:wasm"), "One on a line."),
    formField("Targets", linesField("on", "os=macos"), flagged("KEY=GLOB, one on a line", "--on")),
    h(
      "div",
      tickBox("Pool identical targets", { name: "pool" }),
      h("small.note", flagged("They share one column, and its work", "--pool")),
    ),
    h(
      "div",
      tickBox("Wait for absent workers", { name: "absent" }),
      h("small.note", flagged("Offline or drained ones do their part when they are back", "--absent")),
    ),
    h(
      "div.pair",
      formField("Label", h("input", { name: "label", maxlength: 100 })),
      formField("Priority", numberField("priority", { min: -100, max: 100, placeholder: "usual" })),
    ),
    problem,
    h("div.actions", submit, link({}, "Back to runs")),
  );
}

function runRequest(form) {
  const lines = (name) => typedList(form.get(name), "\n");
  const number = (name, unit = 1) => (form.get(name) ? Number(form.get(name)) * unit : null);
  return {
    suites: [{ name: form.get("suite") }],
    profile: { name: form.get("profile") },
    count: number("count"),
    seconds: number("minutes", 60),
    seed: number("seed"),
    cases: lines("cases"),
    backends: [...new Set([...form.getAll("backend"), ...lines("specs")])],
    on: lines("on"),
    pool: form.has("pool"),
    absent: form.has("absent"),
    label: form.get("label").trim() || null,
    priority: number("priority"),
  };
}

async function launchRun(body, signal) {
  const seconds = DEADLINES.launching;
  const question = await call("POST", "/site/question", { body, seconds });
  if (question && signal.aborted) throw new Refusal("a long run must be confirmed, and its form was left.");
  if (question && !(await confirmed(question, "Start"))) return;
  const { run, notes } = await call("POST", "/api/v1/runs", { body, seconds });
  sessionStorage.setItem(`notes ${run}`, JSON.stringify(notes));
  if (!signal.aborted) location.hash = address({ page: "run", run });
}
