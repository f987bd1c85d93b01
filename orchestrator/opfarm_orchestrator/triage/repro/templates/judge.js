// Holds a case's outputs against its answer key: the ranges that opfarm passes. See answer_key.py.

const MOST_ROWS = 8;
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

/** 4-bit integers come two in a byte, the first in its lower half. They are ranked as those of 8 bits. */
function unpacked(tensor) {
  if (!tensor?.dtype.endsWith("int4")) return tensor;
  const { dtype, shape, data } = tensor;
  const size = shape.reduce((a, b) => a * b, 1);
  const length = data.length === Math.ceil(size / 2) ? size : 2 * data.length;
  const sign = dtype === "int4" ? 8 : 0;
  const valueAt = (_, at) => (((data[at >> 1] >> (4 * (at & 1))) & 15) ^ sign) - sign;
  return { dtype, shape, data: Int8Array.from({ length }, valueAt) };
}

function text({ dtype, data }, at) {
  let value = data[at];
  if (dtype === "float16") {
    const [exponent, fraction] = [(value >> 10) & 31, (value & 1023) / 1024];
    const finite = exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14;
    value = (value >> 15 ? -1 : 1) * (exponent < 31 ? finite : fraction ? NaN : Infinity);
  }
  if (Object.is(value, -0)) return "-0";
  if (!dtype.startsWith("float") || !Number.isFinite(value)) return String(value);
  if (Number.isInteger(value) && Math.abs(value) < 1e16) return String(value);
  const shortest = [1, 2, 3, 4, 5, 6, 7, 8, 9].map((digits) => Number(value.toPrecision(digits)));
  return String(shortest.find((number) => Math.fround(number) === value));
}

function indexOf(at, shape) {
  const strides = shape.map((_, axis) => shape.slice(axis + 1).reduce((a, b) => a * b, 1));
  return shape.map((size, axis) => Math.floor(at / strides[axis]) % size);
}

const typeOf = (tensor) => (tensor ? `${tensor.dtype}[${tensor.shape}]` : "missing");

/** Why an output is wrong, if it is, and the rows to show: its spots, and wrong elements if none of those is. */
function judgeOutput(got, { name, spots }, { values, lows, highs }, prefix) {
  const size = values.data.length;
  if (typeOf(got) !== typeOf(values)) return { rows: [], fault: `${name} is ${typeOf(got)}, not ${typeOf(values)}.` };
  if (got.data.length !== size) return { rows: [], fault: `${name} has ${got.data.length} elements, not ${size}.` };

  const rankAt = ranker(got);
  function isWrong(at) {
    const rank = rankAt(at);
    for (let place = at; place < lows.data.length; place += size) {
      if (lows.data[place] <= rank && rank <= highs.data[place]) return false;
    }
    return true;
  }
  const first = [];
  let count = 0;
  for (let at = 0; at < size; at++) {
    if (isWrong(at) && ++count <= MOST_ROWS) first.push(at);
  }
  const rows = (spots.some(isWrong) ? spots : [...spots, ...first]).map((at) => ({
    cells: [`${prefix}[${indexOf(at, values.shape).join(", ")}]`, text(values, at), text(got, at)],
    wrong: isWrong(at),
  }));
  const share = `${count.toLocaleString("en")} of ${size.toLocaleString("en")}`;
  return { rows, fault: count ? `${name} fails at ${share} elements.` : "" };
}

/** `results` are by the script's names. `read` gives the tensors in one of the plan's files. */
function judge(results, outputs, read) {
  const judged = outputs.map((output) => {
    const key = read(output.key);
    const got = output.onnxName ? fromOnnx(results[output.onnxName], key.values.dtype) : results[output.name];
    const prefix = outputs.length > 1 ? output.name : "";
    return judgeOutput(unpacked(got), output, { ...key, values: unpacked(key.values) }, prefix);
  });
  return { rows: judged.flatMap(({ rows }) => rows), faults: judged.map(({ fault }) => fault).filter(Boolean) };
}
