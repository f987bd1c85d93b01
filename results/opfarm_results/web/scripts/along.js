// Error along a model's graph on one target: a mark for each node, at its share of the allowed error.
import { grouped, h, put, svg } from "./dom.js";

const ALONG = { height: 210, left: 84, right: 14, top: 10, bottom: 24, row: 20, decades: [-3, 6] };
const DOT = "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0";
const DIAMOND = "m0-6l6 6l-6 6l-6-6z";

const percent = (share) => `${(100 * share).toLocaleString("en", { maximumSignificantDigits: 3 })}%`;
const times = (share) => `${share.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 })}×`;

export function shareWords(share) {
  if (share === null || share === "Infinity") return "";
  if (share > 1) return `${times(share)} the allowed error`;
  return share ? `${percent(share)} of the allowed error` : "exact";
}

/** The decades on the y axis. All targets of a model share them, so that their plots compare. */
export function decadesOf(model) {
  let most = 10;
  for (const { shares } of model.verdicts)
    for (const share of shares.slice(0, model.nodes)) if (share !== "Infinity" && share > most) most = share;
  return [ALONG.decades[0], Math.min(ALONG.decades[1], Math.ceil(Math.log10(most)))];
}

/** `open` is called with the position of the node that is clicked, or chosen with the arrows and Enter. */
export function alongGraph({ model, verdict, statuses, decades: [low, high], width, open }) {
  const { left, right, top, row, height, bottom } = ALONG;
  const rows = { beyond: top, exact: height - bottom - row, unjudged: height - bottom };
  const x = (node) => left + ((width - left - right) * (node + 0.5)) / model.nodes;
  const level = (decade) => top + row + ((rows.exact - top - 2 * row) * (high - decade)) / (high - low);
  const y = (node) => {
    const share = verdict.shares[node];
    if (share === null) return rows.unjudged;
    if (share === "Infinity") return rows.beyond;
    return share ? level(Math.min(high, Math.max(low, Math.log10(share)))) : rows.exact;
  };
  const rule = (at, text, name) => [
    svg("line", { class: name, x1: left, x2: width - right, y1: at, y2: at }),
    svg("text", { class: name, x: left - 8, y: at + 4, "text-anchor": "end" }, text),
  ];
  const marks = (nodes, name, shape) =>
    svg("path", { class: name, d: nodes.map((node) => `M${x(node).toFixed(1)} ${y(node).toFixed(1)}${shape}`).join("") });
  const nodesOf = (some) => some.filter((node) => node < model.nodes);
  const held = nodesOf(Object.values(verdict.statuses).flat()).sort((a, b) => a - b);
  const step = high - low > 6 ? 3 : high - low > 4 ? 2 : 1;
  const decades = Array.from({ length: high - low + 1 }, (_, index) => low + index);
  const numbers = new Set([0, 1, 2, 3, 4].map((quarter) => Math.round((quarter * (model.nodes - 1)) / 4)));

  const cursor = svg("circle", { class: "cursor", r: 8, visibility: "hidden" });
  const caption = h("p.note", { "aria-live": "polite" }, "Click a mark, or use the arrow keys and Enter.");
  let chosen = verdict.culprits[0] ?? held[0];
  const point = (node) => {
    chosen = node;
    for (const pair of [["cx", x(node)], ["cy", y(node)], ["visibility", "visible"]]) cursor.setAttribute(...pair);
    const words = shareWords(verdict.shares[node]);
    put(caption, h("code", model.cases[node][1]), `: ${statusOf(verdict, node)}`, words && `, ${words}`);
  };
  const nearest = ({ clientX, clientY }) => {
    const at = new DOMPoint(clientX, clientY).matrixTransform(picture.getScreenCTM().inverse());
    const distance = (node) => Math.hypot(x(node) - at.x, y(node) - at.y);
    return held.reduce((best, node) => (distance(node) < distance(best) ? node : best));
  };
  const onkeydown = (event) => {
    const place = held.indexOf(chosen);
    const next = { ArrowLeft: held[place - 1], ArrowRight: held[place + 1], Home: held[0], End: held.at(-1) }[event.key];
    if (event.altKey || event.metaKey || (next === undefined && event.key !== "Enter")) return;
    event.preventDefault();
    next === undefined ? open(chosen) : point(next);
  };
  const picture = svg(
    "svg",
    {
      class: "plot along",
      viewBox: `0 0 ${width} ${height}`,
      role: "application",
      tabindex: 0,
      "aria-label": `Error along the graph on ${verdict.line.target}`,
      onfocus: () => point(chosen),
      onpointermove: (event) => point(nearest(event)),
      onclick: (event) => open(nearest(event)),
      onkeydown,
    },
    rule(rows.beyond, "off the scale"),
    decades
      .filter((decade) => decade && decade % step === 0)
      .map((decade) => rule(level(decade), decade > 0 ? times(10 ** decade) : percent(10 ** decade))),
    rule(level(0), "fails above", "limit"),
    rule(rows.exact, "exact"),
    rule(rows.unjudged, "not judged"),
    [...numbers].map((node) => svg("text", { x: x(node), y: height - 3, "text-anchor": "middle" }, grouped(node + 1))),
    statuses.map(({ name, tone }) => verdict.statuses[name] && marks(nodesOf(verdict.statuses[name]), `dots ${tone}`, DOT)),
    marks(verdict.culprits, "culprits", DIAMOND),
    cursor,
  );
  const note = h("small", "each node's share of the error that rounding allows it, in the graph's order");
  return h("figure", h("figcaption", "Error along the graph", note), picture, caption);
}

export const statusOf = ({ statuses }, node) => Object.keys(statuses).find((name) => statuses[name].includes(node));
