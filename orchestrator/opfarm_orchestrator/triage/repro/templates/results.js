// Draws the cases' inputs, and what each target made of them.

import { deviceOf } from "./answer.js";
import { $, add } from "./dom.js";
import { plan } from "./plan.js";
import { inputRows, inputsOf, outputRows, telling } from "./rows.js";
import { casesOf, troubleOf } from "./running.js";
import { addTable } from "./table.js";
import { counted } from "./values.js";

/** So many of an input's values are in its line of text. See rendering.py. */
const FIRST_VALUES = 8;
const MARKS = { good: "✓", bad: "✕", doubt: "?", untested: "–" };

/** Its content is drawn when it is first opened. */
function addFold(parent, summary, draw) {
  const fold = add(parent, "details");
  add(fold, "summary", { textContent: summary });
  fold.addEventListener("toggle", () => draw(fold), { once: true });
}

function addVerdict(parent, { tone, words }) {
  const line = add(parent, "p", { className: "verdict", textContent: words });
  Object.assign(line.dataset, { tone, mark: MARKS[tone] });
}

function addOutput(parent, each, output) {
  const [rows, positions, { isWrong }] = [outputRows(each, output), telling(output), output];
  const count = output.expected.data.length;
  if (positions.length) addTable(parent, rows, { count: positions.length, positionAt: (n) => positions[n], isWrong });
  if (positions.length < count) {
    const summary = `${count === 1 ? "The element" : `All ${counted(count)} elements`} of ${output.name}`;
    addFold(parent, summary, (fold) => addTable(fold, rows, { count, isWrong }));
  }
}

export function showEnd(end) {
  const section = add($("results"), "section");
  add(section, "h3", { textContent: end.target.spec });
  add(section, "p", { className: "aside", textContent: `on ${deviceOf(end)}` });
  for (const { case: each, verdict, outputs } of casesOf(end)) {
    if (each.title !== document.title) add(section, "p", { className: "call", textContent: each.title });
    addVerdict(section, verdict);
    for (const output of outputs.filter(({ got }) => got)) addOutput(section, each, output);
  }
  if (troubleOf(end)) addVerdict(section, troubleOf(end));
}

/** Each case is shown once, however many targets run it. */
export function showInputs() {
  const cases = new Map(plan.frames.flatMap(({ cases }) => cases).map((each) => [each.position, each]));
  for (const each of cases.values()) {
    const section = add($("inputs"), "section");
    if (cases.size > 1) add(section, "p", { className: "call", textContent: each.title });
    const tensors = new Map(inputsOf(each));
    for (const [name, first] of each.inputs.first) {
      add(section, "p", { className: "values", textContent: `${name}: ${first}` });
      const count = tensors.get(name)?.data.length ?? 0;
      if (count <= FIRST_VALUES) continue;
      const draw = (fold) => addTable(fold, inputRows(name, tensors.get(name)), { count });
      addFold(section, `All ${counted(count)} elements of ${name}`, draw);
    }
  }
}
