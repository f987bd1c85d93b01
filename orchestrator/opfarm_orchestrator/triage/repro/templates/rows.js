// The elements of a case as rows of text, for the page's tables and for the text to paste.

import { tensorsOf } from "./plan.js";
import { broadcastFrom, indexOf, text, unpacked } from "./values.js";

const label = (index) => `[${index.join(", ")}]`;

/** Each input's name and tensor. There are none where the page holds only their first values. */
export function inputsOf({ inputs: { file } }) {
  return file === undefined ? [] : Object.entries(tensorsOf(file)).map(([name, x]) => [name, unpacked(x)]);
}

/** The headings of an input's table, and a function from an element's position to its row. */
export function inputRows(name, tensor) {
  return { headings: ["element", name], rowAt: (at) => [label(indexOf(at, tensor.shape)), text(tensor, at)] };
}

/** The same for an output. Where each element depends on one of each input, its row has those too. */
export function outputRows(each, { expected, got }) {
  const operands = each.inputs.elementwise ? inputsOf(each) : [];
  function rowAt(at) {
    const index = indexOf(at, expected.shape);
    const given = operands.map(([, x]) => text(x, broadcastFrom(index, x.shape)));
    return [label(index), ...given, text(expected, at), text(got, at)];
  }
  return { headings: ["element", ...operands.map(([name]) => name), "expected", "got here"], rowAt };
}

/** The positions to look at first: those that were reported, and then every other that is wrong. */
export const telling = ({ spots, wrong }) => [...spots, ...wrong.filter((at) => !spots.includes(at))];
