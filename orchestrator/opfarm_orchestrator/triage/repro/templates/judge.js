// The one judge of probe pages and repro pages. It holds a case's outputs against its answer key, the
// ranges that opfarm passes (see answer_key.py), and sums the verdicts up.

import { counted, typeOf, unpacked } from "./values.js";

const FLOATS = {
  float16: { Bits: Uint16Array, sign: 2 ** 15, infinity: 0x7c00 },
  float32: { Bits: Uint32Array, sign: 2 ** 31, infinity: 0x7f800000 },
};

/** A function from an element's position to its rank, as in ranks.py. */
function ranker({ dtype, data }) {
  if (dtype in FLOATS) {
    const { Bits, sign, infinity } = FLOATS[dtype];
    const [bits, last] = [new Bits(data.buffer), 2 * sign - 1];
    return (at) => (bits[at] % sign > infinity ? last : bits[at] < sign ? bits[at] + sign : last - bits[at]);
  }
  if (dtype.startsWith("u")) return (at) => data[at];
  const sign = dtype === "int64" ? 2n ** 63n : 2 ** (8 * data.BYTES_PER_ELEMENT - 1);
  return (at) => data[at] + sign;
}

/** ONNX has booleans for WebNN's uint8, 64 bits for every index, and more types than opfarm measures in. */
function fromOnnx(tensor, dtype) {
  if (tensor?.dtype === "bool") return { ...tensor, dtype: "uint8" };
  if (tensor?.dtype === "float64") return { ...tensor, dtype: "float32", data: Float32Array.from(tensor.data) };
  if (tensor?.dtype.endsWith("int16")) return { ...tensor, dtype: "int32", data: Int32Array.from(tensor.data) };
  const narrows = tensor?.dtype === "int64" && dtype === "int32";
  if (!narrows || tensor.data.some((value) => BigInt.asIntN(32, value) !== value)) return tensor;
  return { ...tensor, dtype, data: Int32Array.from(tensor.data, Number) };
}

/** Why an output is wrong, if it is. Where its elements can be compared, also the positions of the wrong ones. */
function judgeOutput(got, { name, spots }, { values, lows, highs }) {
  const size = values.data.length;
  if (typeOf(got) !== typeOf(values)) return { fault: `${name} is ${typeOf(got)}, not ${typeOf(values)}.` };
  if (got.data.length !== size) return { fault: `${name} has ${got.data.length} elements, not ${size}.` };

  const rankAt = ranker(got);
  function isWrong(at) {
    const rank = rankAt(at);
    for (let place = at; place < lows.data.length; place += size) {
      if (lows.data[place] <= rank && rank <= highs.data[place]) return false;
    }
    return true;
  }
  const wrong = [];
  for (let at = 0; at < size; at++) {
    if (isWrong(at)) wrong.push(at);
  }
  const fault = wrong.length ? `Wrong at ${counted(wrong.length)} of ${counted(size)} elements of ${name}.` : "";
  return { fault, name, spots, expected: values, got, wrong, isWrong };
}

/** `results` are by the script's names. `read` gives the tensors in one of the plan's files. */
export function judgeOutputs(results, outputs, read) {
  return outputs.map((output) => {
    const key = read(output.key);
    const got = output.onnxName ? fromOnnx(results[output.onnxName], key.values.dtype) : results[output.name];
    return judgeOutput(unpacked(got), output, { ...key, values: unpacked(key.values) });
  });
}

// A verdict is a tone of look.css, and words. Only "good" is an all-clear.
const bad = (words) => ({ tone: "bad", words });
export const doubtful = (words) => ({ tone: "doubt", words });
export const untested = (why) => ({ tone: "untested", words: `Not tested: ${why}` });

/** A case that only primes the next has no verdict, unless it does not run. */
export function verdictOn({ doubt }, { outcome, detail, outputs }, profile) {
  const faults = outputs.map(({ fault }) => fault).filter(Boolean);
  if (outcome === "crash") return bad(`It crashes: ${detail}`);
  if (outcome === "hang") return bad(`It hangs: ${detail}`);
  if (outcome !== "done") return doubtful(`It did not run: ${detail}`);
  if (faults.length) return bad(faults.join(" "));
  if (doubt) return doubtful(`Inconclusive: ${doubt}`);
  return outputs.length ? { tone: "good", words: `Every element is close enough (profile: ${profile}).` } : null;
}

/** One fault is enough. The all-clear needs every case to have run, and to have been able to fail. */
export function toneOf(verdicts) {
  if (verdicts.some(({ tone }) => tone === "bad")) return "bad";
  return verdicts.length && verdicts.every(({ tone }) => tone === "good") ? "good" : "doubt";
}
