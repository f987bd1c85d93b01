// The controls above the matrix, and the rows and targets that they leave.
import { h, put, typedList } from "./dom.js";
import { change, view } from "./view.js";

export function filtered(results) {
  const now = view();
  const targets = results.pick(now.getAll("on"));
  const names = typedList((now.get("op") ?? "").toLowerCase(), ",");
  const rows = results.rows.filter(
    (row) =>
      (!names.length || names.some((name) => row.name.toLowerCase().includes(name))) &&
      (!now.get("status") || results.has(row, targets, now.get("status"))) &&
      (now.get("disagree") !== "1" || results.disagree(row, targets)),
  );
  return { targets, rows: targets.length ? rows : [] };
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

  const operator = h("input", {
    type: "search",
    placeholder: "Operator, such as cos, pow",
    "aria-label": "Operator",
    oninput: () => change({ op: operator.value }, { replace: true }),
  });
  const status = h(
    "select",
    { "aria-label": "Status", onchange: () => change({ status: status.value }) },
    option("", "Any status"),
    option("failing", "Any failure"),
    optionGroup("Status", statuses),
    optionGroup("Finding", findings),
  );
  const narrow = () => change({ on: [...new Set([...view().getAll("on"), dimension.value])] });
  const dimension = h(
    "select",
    { "aria-label": "Dimension", onchange: narrow },
    option("", "Choose targets…"),
    dimensions.map(([key, values]) => optionGroup(key, values, `${key}=`)),
  );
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
    status.value = view().get("status") ?? "";
    dimension.value = "";
    for (const { firstChild: box } of switches) box.checked = switchedOn(results, box.name);
    put(chips, view().getAll("on").map(chip));
  }
  return {
    element: h("div.filters", operator, status, dimensions.length > 0 && dimension, switches, chips),
    update,
  };
}
