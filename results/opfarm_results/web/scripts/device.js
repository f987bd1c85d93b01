// The devices of a report, and the page of one: its counts, its failures and its facts.
import { statusWord } from "./cell.js";
import { counted, factList, folded, grouped, h, listing, put } from "./dom.js";
import { modelSections } from "./models.js";
import { deviceLink, scoreCard, traitTable } from "./overview.js";
import { PANEL_SHUT } from "./panel.js";
import { scoreWords } from "./sheet.js";
import { address, change, view } from "./view.js";

const FAILURES_LISTED = 1000;

export function deviceList(results) {
  const item = (device) =>
    h(
      "li",
      deviceLink(device.targets[0], device.name),
      h("small.note", device.targets.map((target) => target.heading.join(" ")).join(", ")),
    );
  return h("section", h("h2", "Devices"), folded(h("ul.devices", results.devices.map(item)), 24, "devices"));
}

/** The view's `of` names any of a device's targets. `update` tells whether the page is in view. */
export function oneDevice(results) {
  const element = h("div.device");
  let drawn;

  function update() {
    const device = results.devices.find(({ targets }) => targets.some(({ id }) => id === view().get("of")));
    if (device !== drawn) {
      put(element, device && deviceSections(results, device));
      element.querySelector("h2")?.focus({ preventScroll: true });
      if (device) scrollTo(0, 0);
    }
    drawn = device;
    return Boolean(device);
  }
  return { element, update };
}

function deviceSections(results, device) {
  const { name, score, targets } = device;
  const hasCases = results.cases.length > 0;
  return [
    h(
      "section",
      h("a", { href: address({ of: "", type: "", ...PANEL_SHUT }, view()) }, "‹ All devices"),
      h("h2.device-name", { tabindex: -1 }, name),
      hasCases && h("p.note", `${counted(targets.length, "target")}: ${scoreWords(score)}.`),
      hasCases && h("ul.scores", targets.map(scoreCard)),
    ),
    modelSections(results, targets),
    hasCases && h("section", h("h2", "Failures"), deviceFailures(results, device)),
    traitTable(results, device.traits),
    deviceFacts(device),
  ];
}

function deviceFailures(results, { targets, all_clear: allClear }) {
  const failures = results.failuresOf(targets);
  if (!failures.length) return h("p", allClear);
  const line = ({ target, index }) => {
    const { id, row, ordinary } = results.cases[index];
    const { dtype, name, sheet } = results.rows[row];
    const onclick = () => change({ type: dtype, row: name, target: target.id, case: id });
    const ulp = results.ulp(target, index);
    return [
      h("button.link", { type: "button", onclick }, id),
      ...(targets.length > 1 ? [target.heading.join(" ")] : []),
      ordinary ? "ordinary" : "extreme",
      [statusWord(results.status(target, index)), " ", results.findingsOf(target, index).join(", ")],
      ulp !== null && `${grouped(ulp)}${sheet.unit === "ULP" ? " ULP" : ""}`,
    ];
  };
  const header = ["Case", ...(targets.length > 1 ? ["Target"] : []), "Inputs", "Status", "Max error"];
  const table = listing(header, failures.slice(0, FAILURES_LISTED).map(line));
  const [, button] = [folded(table.querySelector("tbody"), 20, "failures")].flat();
  return [
    table,
    button,
    failures.length > FAILURES_LISTED &&
      h("p.note", `These are the worst ${grouped(FAILURES_LISTED)} of ${grouped(failures.length)}.`),
  ];
}

function deviceFacts({ facts, targets }) {
  const shared = new Set(facts.map(([key]) => key));
  const group = (title, pairs) => h("div", h("h3", title), factList(pairs));
  const own = (target) =>
    group(target.heading.join(" "), [["id", target.id], ...target.facts.filter(([key]) => !shared.has(key))]);
  return h("section", h("h2", "Facts"), h("div.targets", group("The device", facts), targets.map(own)));
}
