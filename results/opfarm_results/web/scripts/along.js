// Error along a model's graph on one target: a mark for each node, at its share of the allowed error.
import { grouped, h, put, svg } from "./dom.js";

const ALONG = { height: 210, left: 84, right: 14, top: 10, bottom: 24, row: 20, lowest: -3, highest: 6 };
const DOT = "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0";
const DIAMOND = "m0-6l6 6l-6 6l-6-6z";

const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
const multiple = (share) => (share > 1 ? `${rounded(share)}×` : `${rounded(100 * share)}%`);

export function shareWords(share) {
  if (share === null || share === "Infinity") return "";
  return share ? `${multiple(share)}${share > 1 ? "" : " of"} the allowed error` : "exact";
}

export const statusOf = ({ statuses }, node) =>
  Object.keys(statuses).find((name) => statuses[name].includes(node));

/** The highest decade of the y axis. All targets of a model share it, so that their plots compare. */
export function topDecade(model) {
  let most = 10;
  for (const { shares } of model.verdicts)
    for (const share of shares.slice(0, model.nodes)) if (share !== "Infinity" && share > most) most = share;
  return Math.min(ALONG.highest, Math.ceil(Math.log10(most)));
}

/** `open` is called with the position of the node that is clicked, or chosen with the arrows and Enter. */
export function alongGraph({ model, verdict, statuses, high, width, open }) {
  const { x, y, axes } = scales(model.nodes, high, width);
  const spot = (node) => [x(node), y(verdict.shares[node])];
  const nodesOf = (cases = []) => cases.filter((node) => node < model.nodes);
  const held = nodesOf(Object.values(verdict.statuses).flat()).sort((a, b) => a - b);
  const marks = (nodes, name, shape) =>
    svg("path", { class: name, d: nodes.map((node) => `M${spot(node)}${shape}`).join("") });

  const cursor = svg("g", {});
  const caption = h("p.note", { "aria-live": "polite" }, "Click a mark, or use the arrow keys and Enter.");
  let chosen = verdict.culprits[0] ?? held[0];
  function point(node) {
    chosen = node;
    const [[cx, cy], words] = [spot(node), shareWords(verdict.shares[node])];
    put(cursor, svg("circle", { class: "cursor", r: 8, cx, cy }));
    put(caption, h("code", model.cases[node][1]), `: ${statusOf(verdict, node)}`, words && `, ${words}`);
  }
  function nearest({ clientX, clientY, currentTarget }) {
    const at = new DOMPoint(clientX, clientY).matrixTransform(currentTarget.getScreenCTM().inverse());
    const distance = (node) => Math.hypot(x(node) - at.x, y(verdict.shares[node]) - at.y);
    return held.reduce((best, node) => (distance(node) < distance(best) ? node : best));
  }
  function onkeydown(event) {
    const place = held.indexOf(chosen);
    const moves = {
      ArrowLeft: place - 1,
      ArrowRight: place + 1,
      Home: 0,
      End: held.length - 1,
      Enter: place,
    };
    const next = held[moves[event.key]];
    if (next === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    (event.key === "Enter" ? open : point)(next);
  }

  const picture = svg(
    "svg",
    {
      class: "plot along",
      viewBox: `0 0 ${width} ${ALONG.height}`,
      role: "application",
      tabindex: 0,
      "aria-label": `Error along the graph on ${verdict.line.target}`,
      onfocus: () => point(chosen),
      onpointermove: (event) => point(nearest(event)),
      onclick: (event) => open(nearest(event)),
      onkeydown,
    },
    axes,
    statuses.map(({ name, tone }) => marks(nodesOf(verdict.statuses[name]), `dots ${tone}`, DOT)),
    marks(verdict.culprits, "culprits", DIAMOND),
    cursor,
  );
  const note = h("small", "each node's share of its allowed error, in the graph's order");
  return h("figure", h("figcaption", "Error along the graph", note), picture, caption);
}

/** The y axis is logarithmic, with a row of its own for each kind of result that has no place on it. */
function scales(nodes, high, width) {
  const { left, right, top, row, height, bottom, lowest } = ALONG;
  const x = (node) => left + ((width - left - right) * (node + 0.5)) / nodes;
  const y = (share) => {
    if (share === null) return height - bottom;
    if (share === 0) return height - bottom - row;
    if (share === "Infinity") return top;
    const decade = Math.min(high, Math.max(lowest, Math.log10(share)));
    return top + row + ((y(0) - top - 2 * row) * (high - decade)) / (high - lowest);
  };
  const rule = (share, text = multiple(share), name = null) => [
    svg("line", { class: name, x1: left, x2: width - right, y1: y(share), y2: y(share) }),
    svg("text", { class: name, x: left - 8, y: y(share) + 4, "text-anchor": "end" }, text),
  ];
  const decades = Array.from({ length: high - lowest + 1 }, (_, index) => lowest + index);
  const numbers = new Set([0, 1, 2, 3, 4].map((quarter) => Math.round((quarter * (nodes - 1)) / 4)));
  const number = (node) =>
    svg("text", { x: x(node), y: height - 3, "text-anchor": "middle" }, grouped(node + 1));
  const axes = [
    rule("Infinity", "off the scale"),
    decades.filter((each) => each && (high < 3 || each % 2 === 0)).map((each) => rule(10 ** each)),
    rule(1, "fails above", "limit"),
    rule(0, "exact"),
    rule(null, "not judged"),
    [...numbers].map(number),
  ];
  return { x, y, axes };
}
