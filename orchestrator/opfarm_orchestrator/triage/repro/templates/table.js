// A table of elements, a page at a time, so that any one of millions is within reach.

import { add } from "./dom.js";
import { counted } from "./values.js";

const ROWS = 16;

function addPager(parent, pages, turnTo) {
  const pager = add(parent, "div", { className: "pager" });
  const back = add(pager, "button", { textContent: "‹", ariaLabel: "Previous page", disabled: true });
  const label = add(pager, "label", { textContent: "Page " });
  const field = add(label, "input", { type: "number", min: 1, max: pages, value: 1 });
  label.append(` of ${counted(pages)}`);
  const on = add(pager, "button", { textContent: "›", ariaLabel: "Next page" });
  function turn(by) {
    const page = Math.min(Math.max(Math.trunc(field.value) + by, 1), pages);
    [field.value, back.disabled, on.disabled] = [page, page === 1, page === pages];
    turnTo(page - 1);
  }
  [back.onclick, field.onchange, on.onclick] = [() => turn(-1), () => turn(0), () => turn(1)];
}

/** Shows `count` elements. `positionAt` gives each one's flat position, for `rowAt` and `isWrong`. */
export function addTable(parent, { headings, rowAt }, { count, positionAt = (n) => n, isWrong = () => false }) {
  const table = add(parent, "table");
  const head = table.createTHead().insertRow();
  for (const textContent of headings) add(head, "th", { textContent });
  const body = table.createTBody();
  function turnTo(page) {
    body.replaceChildren();
    for (let n = page * ROWS; n < Math.min(count, (page + 1) * ROWS); n++) {
      const row = body.insertRow();
      for (const [column, textContent] of rowAt(positionAt(n)).entries()) {
        add(row, "td", { textContent }).dataset.heading = headings[column];
      }
      row.lastChild.classList.toggle("wrong", isWrong(positionAt(n)));
    }
    if (table.offsetWidth > parent.clientWidth) table.className = "stacked";
  }
  turnTo(0);
  if (count > ROWS) addPager(parent, Math.ceil(count / ROWS), turnTo);
}
