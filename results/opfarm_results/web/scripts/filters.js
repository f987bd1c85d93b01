// The controls above the matrix, and the rows and targets that they leave.
import { chooser, h, put, typedList } from "./dom.js";
import { change, view } from "./view.js";

export function filtered(results) {
  const now = view();
  const targets = results.pick(now.getAll("on"));
  const tests = typedList((now.get("op") ?? "").toLowerCase(), ",").map((text) =>
    operatorFilter(results, text),
  );
  const rows = results.rows.filter(
    (row) =>
      (!tests.length || tests.some((test) => test(row))) &&
      (!now.get("status") || results.has(row, targets, now.get("status"))) &&
      (now.get("disagree") !== "1" || results.disagree(row, targets)),
  );
  return { targets, rows: targets.length ? rows : [] };
}

/** The whole name of an operator or a row finds only that. Other text, as in `*relu`, may be part of a name. */
function operatorFilter(results, text) {
  const isNamed = (row) => [row.name, ...row.operators].some((name) => name.toLowerCase() === text);
  const parts = text.split("*");
  return results.rows.some(isNamed)
    ? isNamed
    : (row) => parts.every((part) => row.name.toLowerCase().includes(part));
}

export function switchedOn(results, key) {
  const usually = { group: true, devices: results.by_device }[key];
  return view().has(key) ? view().get(key) === "1" : Boolean(usually);
}

/** The controls are made once, so that they keep the focus. `update` makes them say what the URL says. */
export function filters(results) {
  const option = (value, text) => h("option", { value }, text);
  const optionGroup = (label, texts, prefix = "") => {
    const options = texts.map((text) => option(prefix + text, text));
    return options.length > 0 && h("optgroup", { label }, options);
  };
  const { statuses, findings } = results.occurring();
  const dimensions = results.dimensions();

  // The keys of one edit are one step in the history. Enter, or leaving the field, ends the edit.
  let edited;
  const operator = h("input", {
    type: "search",
    placeholder: "Operator: cos, pow, *relu",
    title: "A whole name finds only that operator. With *, it finds every name that contains it.",
    "aria-label": "Operator",
    oninput: () => {
      change({ op: operator.value }, { replace: edited === location.hash });
      edited = location.hash;
    },
    onchange: () => (edited = undefined),
  });
  const status = h(
    "select",
    { "aria-label": "Status" },
    option("", "Any status"),
    option("failing", "Any failure"),
    optionGroup("Status", statuses),
    optionGroup("Finding", findings),
  );
  chooser(status, (value) => change({ status: value }));
  const dimension = h(
    "select",
    { "aria-label": "Dimension" },
    option("", "Choose targets…"),
    dimensions.map(([key, values]) => optionGroup(key, values, `${key}=`)),
  );
  chooser(dimension, (value) => change({ on: [...new Set([...view().getAll("on"), value])] }));
  const distinct = (key) => new Set(results.targets.map((target) => target[key])).size;
  const switches = [
    ["disagree", "Only rows where targets disagree", results.targets.length > 1],
    ["group", "Group identical devices", distinct("make") < results.targets.length],
    ["devices", "By device", distinct("device") > 1],
  ]
    .filter(([, , useful]) => useful)
    .map(([name, text]) => {
      const onchange = ({ target }) => change({ [name]: target.checked ? "1" : "0" });
      return h("label.switch", h("input", { type: "checkbox", name, onchange }), text);
    });
  const chips = h("span.chips");
  const chip = (selector) => {
    const onclick = () => {
      change({
        on: view()
          .getAll("on")
          .filter((other) => other !== selector),
      });
      dimension.focus();
    };
    return h("button", { type: "button", "aria-label": `Remove ${selector}`, onclick }, `${selector} ×`);
  };

  function update() {
    operator.value = view().get("op") ?? "";
    const wanted = view().get("status") ?? "";
    // A link may ask for a status that this report lacks, and the list must still say what empties the table.
    if (![...status.options].some(({ value }) => value === wanted)) status.append(option(wanted, wanted));
    status.value = wanted;
    dimension.value = "";
    for (const { firstChild: box } of switches) box.checked = switchedOn(results, box.name);
    put(chips, view().getAll("on").map(chip));
  }
  return {
    element: h("div.filters", operator, status, dimensions.length > 0 && dimension, switches, chips),
    update,
  };
}
