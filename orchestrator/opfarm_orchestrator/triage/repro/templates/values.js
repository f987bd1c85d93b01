// A tensor's elements, as people read them.

/** 4-bit integers come two in a byte, the first in its lower half. They are ranked as those of 8 bits. */
export function unpacked(tensor) {
  if (!tensor?.dtype.endsWith("int4")) return tensor;
  const { dtype, shape, data } = tensor;
  const size = shape.reduce((a, b) => a * b, 1);
  const length = data.length === Math.ceil(size / 2) ? size : 2 * data.length;
  const sign = dtype === "int4" ? 8 : 0;
  const valueAt = (_, at) => (((data[at >> 1] >> (4 * (at & 1))) & 15) ^ sign) - sign;
  return { dtype, shape, data: Int8Array.from({ length }, valueAt) };
}

export function text({ dtype, data }, at) {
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

export function indexOf(at, shape) {
  const strides = shape.map((_, axis) => shape.slice(axis + 1).reduce((a, b) => a * b, 1));
  return shape.map((size, axis) => Math.floor(at / strides[axis]) % size);
}

/** The flat position in `shape` that is broadcast to an index of a larger shape. */
export function broadcastFrom(index, shape) {
  const own = index.slice(index.length - shape.length);
  return shape.reduce((at, size, axis) => at * size + (size === 1 ? 0 : own[axis]), 0);
}

export const typeOf = (tensor) => (tensor ? `${tensor.dtype}[${tensor.shape}]` : "missing");
export const counted = (number) => number.toLocaleString("en");
