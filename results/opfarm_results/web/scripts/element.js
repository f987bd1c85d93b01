// One element of an output: its inputs, and the expected and the actual value, bit by bit.
import { h } from "./dom.js";

export function elementTable({ title, note, values }) {
  const [inputs, [expected, actual]] = [values.slice(0, -2), values.slice(-2)];
  const line = (name, scalar, against = scalar) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      h("td", scalar[0]),
      h("td.hex", scalar[1]),
      h("td.bits", bits(scalar, against)),
    );
  return h(
    "figure",
    h("figcaption", title, h("small", note)),
    h(
      "table.element",
      inputs.map((input, index) => line(inputs.length > 1 ? `input ${index + 1}` : "input", input)),
      line("expected", expected),
      line("actual", actual, expected),
    ),
  );
}

const binary = ([, hex]) =>
  BigInt(hex)
    .toString(2)
    .padStart(4 * (hex.length - 2), "0");

function bits(scalar, against) {
  const [other, fieldStarts] = [binary(against), scalar[2]];
  return [...binary(scalar)].map((bit, place) => [
    fieldStarts.includes(place) && " ",
    bit === other[place] ? bit : h("mark", bit),
  ]);
}
