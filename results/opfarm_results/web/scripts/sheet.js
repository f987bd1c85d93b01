// One table of the matrix: rows of one data type, by targets.
import { h } from "./dom.js";
import { change } from "./view.js";

const CELLS_AT_ONCE = 800;
const COLUMN_WIDTH = 120;

export function markParts({ figure, word, aside }) {
  return [h("span.figure", figure), " ", h("span.word", word, aside && h("em", ` ${aside}`))];
}

export const findingMarks = (marks) => marks.map((mark) => [" ", h("span.tolerated", mark)]);

export const scoreWords = ({ fraction, breakdown }) => `${fraction} passed${breakdown && ", "}${breakdown}`;

/** A sheet's columns for the chosen targets. Each is a list of parts: one, or one for each identical device. */
export function columnsOf(sheet, chosen, groupIdentical) {
  const parts = sheet.columns.flatMap(([members, heading]) => {
    const targets = chosen.filter(({ index }) => members.includes(index));
    if (targets.length === members.length) return { targets, heading };
    return targets.map((target) => ({ targets: [target], heading: target.heading }));
  });
  const key = (part) => (groupIdentical ? String(part.targets.map((target) => target.make)) : part);
  return [...Map.groupBy(parts, key).values()];
}

/** Where the window cannot hold all columns, those with the most failing rows come first. */
export function failuresFirst(results, rows, columns) {
  if ((columns.length + 1.5) * COLUMN_WIDTH <= innerWidth) return columns;
  const failing = (column) => {
    const targets = column.flatMap((part) => part.targets);
    return rows.filter((row) => results.has(row, targets, "failing")).length;
  };
  const counts = new Map(columns.map((column) => [column, failing(column)]));
  return columns.toSorted((a, b) => counts.get(b) - counts.get(a));
}

export function sheet(results, rows, columns) {
  const { dtype } = rows[0];
  const members = new Map();
  const cell = (row, column) => {
    const targets = column.flatMap((part) => part.targets);
    const place = (target) => row.cells[target.index];
    const target = targets.reduce((worst, other) => (place(other) < place(worst) ? other : worst));
    const { mark, score, tolerated } = results.cell(row, target);
    const differ = targets.some((other) => place(other) !== place(target));
    const shown = differ ? { ...mark, aside: `${mark.aside} ≠`.trim() } : mark;
    const attributes = { type: "button", tabindex: -1, title: scoreWords(score) };
    const button = h("button", attributes, markParts(shown), findingMarks(tolerated));
    members.set(button, { type: dtype, row: row.name, target: target.id, case: "" });
    return h(`td.${mark.tone}`, button);
  };
  const line = (row) =>
    h(
      "tr",
      h("th", { scope: "row", title: row.name }, row.name),
      columns.map((column) => cell(row, column)),
    );
  const onclick = ({ target }) => {
    const button = target.closest("button");
    if (button) change(members.get(button));
  };
  const table = h(
    columns.length > 10 ? "table.matrix.crowded" : "table.matrix",
    h("thead", h("tr", h("th", { scope: "col" }, rows[0].sheet.title), columns.map(columnHeading))),
    h("tbody", { onclick, onkeydown: moveByArrows, onfocusin: followFocus }),
  );
  fillAsSeen(table.tBodies[0], rows, line, Math.max(20, Math.ceil(CELLS_AT_ONCE / columns.length)));
  table.querySelector("button").tabIndex = 0;

  // Headings stick to the window, unless the table is so wide that it must scroll in a box of its own.
  const box = h(columns.length > 10 ? "div.sheet.wide" : "div.sheet", table);
  const fit = () => box.classList.toggle("wide", table.offsetWidth > box.parentElement?.clientWidth);
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(box);
  return box;
}

/** Laying out thousands of cells takes seconds, so rows are added as the reader nears the end. */
function fillAsSeen(body, rows, line, step) {
  const nearEnd = new IntersectionObserver((seen) => seen.some((each) => each.isIntersecting) && add());
  function add() {
    nearEnd.disconnect();
    const added = rows.slice(body.rows.length, body.rows.length + step).map(line);
    body.append(...added);
    if (body.rows.length < rows.length) for (const row of added.slice(-10)) nearEnd.observe(row);
  }
  add();
}

function columnHeading(column) {
  const targets = column.flatMap((part) => part.targets);
  let words = column[0].heading.filter((word) => column.every((part) => part.heading.includes(word)));
  const devices = new Set(targets.map((target) => target.device)).size;
  const worker = new Map(targets[0].facts).get("worker");
  if (devices > 1) words = words.filter((word, index) => !index || word !== worker);
  return h(
    "th",
    { scope: "col", title: targets.map((target) => target.label).join("\n") },
    h("b", words[0]),
    words.slice(1).map((word) => [" ", h("span", word)]),
    devices > 1 && [" ", h("span.identical", `${worker} +${devices - 1}`)],
  );
}

/** The table is one stop for Tab, and the arrows move within it. */
function moveByArrows(event) {
  const cell = event.target.closest("td");
  const row = cell.parentElement;
  const next = {
    ArrowLeft: cell.previousElementSibling,
    ArrowRight: cell.nextElementSibling,
    ArrowUp: row.previousElementSibling?.cells[cell.cellIndex],
    ArrowDown: row.nextElementSibling?.cells[cell.cellIndex],
    Home: row.cells[1],
    End: row.lastElementChild,
  }[event.key]?.querySelector("button");
  if (!next || event.altKey || event.metaKey) return;
  event.preventDefault();
  next.focus();
}

/** The browser counts a cell as seen while the row names or the headings, which stick, lie over it. */
function followFocus({ currentTarget: body, target }) {
  body.querySelector("[tabindex='0']").tabIndex = -1;
  target.tabIndex = 0;
  if (!target.matches(":focus-visible")) return;
  const corner = body.parentElement.tHead.querySelector("th");
  target.style.scrollMargin = `${corner.offsetHeight + 2}px 0 2px ${corner.offsetWidth + 2}px`;
  target.scrollIntoView({ block: "nearest", inline: "nearest" });
}
