// Builds elements. A string only ever becomes a text node or an attribute's value, never markup.

/** Spells out what `text.py` does, since the API gives text as it is. Line breaks and tabs stay. */
const printable = (text) => text.replace(/(?![\r\n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Cn}\p{Zl}\p{Zp}]/gu, spelled);

function spelled(character) {
  const code = character.codePointAt(0);
  const [escape, digits] = code < 0x100 ? ["\\x", 2] : code < 0x10000 ? ["\\u", 4] : ["\\U", 8];
  return escape + code.toString(16).padStart(digits, "0");
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

/** Replaces an element's children. Lists are flattened, and what is false or absent is left out. */
export function put(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(typeof child === "string" ? printable(child) : child);
  }
  return element;
}

/** `h("p.note", {title: "…"}, "text")`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return fill(element, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function listing(header, rows) {
  const headings = header.map((name) => h("th", { scope: "col" }, name));
  const cell = (content, index) => h("td", { "data-label": header[index] }, content);
  const lines = rows.map((cells) => h("tr", cells.map(cell)));
  return h("div.scrolls", h("table.listing", h("thead", h("tr", headings)), h("tbody", lines)));
}

export function factList(pairs, selector = "dl.facts") {
  return h(
    selector,
    pairs.map(([key, value]) => h("div", h("dt", key), h("dd", value))),
  );
}

const listItem = (text) => h("li", text);
export const textList = (selector, texts) => h(selector, texts.map(listItem));

/** The parts of what a person typed, without the spaces around them and without empty ones. */
export const typedList = (text, separator) =>
  text
    .split(separator)
    .map((part) => part.trim())
    .filter(Boolean);

/** Calls `act` with what is chosen from a list. Keys only move through it, until Enter or Tab chooses. */
export function chooser(select, act) {
  let [keyIsDown, pending] = [false, false];
  const choose = () => {
    pending = false;
    act(select.value);
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && pending) {
      event.preventDefault();
      choose();
    } else if (event.key !== "Enter") {
      // A closed list changes within the key's own task. An open one does so later, when it is chosen from.
      keyIsDown = true;
      setTimeout(() => (keyIsDown = false));
    }
  };
  select.addEventListener("keydown", onkeydown);
  select.addEventListener("keypress", onkeydown);
  select.addEventListener("change", () => (keyIsDown ? (pending = true) : choose()));
  // The focus is nowhere during this event, and a page that is drawn anew must know where it went.
  select.addEventListener("blur", () => setTimeout(() => pending && choose()));
  return select;
}

export function copyable(text) {
  const code = h("code", text);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      target.textContent = "Selected";
    }
  };
  return h("div.command", code, h("button", { type: "button", onclick: copy }, "Copy"));
}

/** Shows the first few of a list's items, and a button for the rest. */
export function folded(list, shown, noun) {
  const rest = [...list.children].slice(shown);
  if (rest.length < 2) return list;
  for (const item of rest) item.hidden = true;
  const onclick = ({ target }) => {
    const open = target.ariaExpanded !== "true";
    for (const item of rest) item.hidden = !open;
    target.ariaExpanded = open;
    target.textContent = open ? "Show fewer" : all;
  };
  const all = `Show all ${list.children.length} ${noun}`;
  return [list, h("button.quiet", { type: "button", "aria-expanded": "false", onclick }, all)];
}

export const grouped = (figure) => BigInt(figure).toLocaleString("en");
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
