// The other end of wire.py.

const ARRAYS = {
  bool: Uint8Array,
  // Two of these share a byte.
  int4: Uint8Array,
  uint4: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};

function untagged(_, value) {
  if (value?.$number) return Number(value.$number);
  return value?.$bigint ? BigInt(value.$bigint) : value;
}

export function decode(buffer) {
  const length = new DataView(buffer).getUint32(0, true);
  const order = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)), untagged);
  let offset = 4 + length;
  const tensors = order.tensors.map(({ name, dtype, shape, bytes }) => {
    const data = new ARRAYS[dtype](buffer.slice(offset, (offset += bytes)));
    return [name, { dtype, shape, data }];
  });
  return { ...order, tensors: Object.fromEntries(tensors) };
}

export function encode({ tensors = {}, ...reply }) {
  const entries = Object.entries(tensors);
  const listed = entries.map(([name, { dtype, shape, data }]) => ({
    name,
    dtype,
    shape: Array.from(shape),
    bytes: data.byteLength,
  }));
  const header = new TextEncoder().encode(JSON.stringify({ ...reply, tensors: listed }));
  const message = new Uint8Array(listed.reduce((sum, { bytes }) => sum + bytes, 4 + header.length));
  new DataView(message.buffer).setUint32(0, header.length, true);
  message.set(header, 4);
  let offset = 4 + header.length;
  for (const [, { data }] of entries) {
    message.set(new Uint8Array(data.buffer ?? data, data.byteOffset ?? 0, data.byteLength), offset);
    offset += data.byteLength;
  }
  // Chromium uploads a large Blob many times faster than a large array, and a small one slower.
  return message.length > 2 ** 20 ? new Blob([message]) : message;
}
