// Makes the dispatch that webgpu.py has worked out. ../wgpu/user_shader.py does the same natively.

const FEATURES = ["shader-f16", "subgroups", "timestamp-query"];
const LIMITS = /^max(Compute|Storage|Buffer)/;
// The array as which an output lies in its buffer, and the one to which it is narrowed.
const ARRAYS = {
  float32: [Uint32Array],
  float16: [Uint16Array],
  int32: [Uint32Array],
  uint32: [Uint32Array],
  int8: [Int32Array, Int8Array],
  uint8: [Uint32Array, Uint8Array],
};

const count = (number) => number.toLocaleString("en");
const sizeOf = (shape) => shape.reduce((size, length) => size * length, 1);
const roundedUp = (bytes, unit) => Math.ceil(bytes / unit) * unit;

function indexOf(position, shape) {
  return shape.map((length, axis) => Math.floor(position / sizeOf(shape.slice(axis + 1))) % length);
}

export async function open({ Unsupported, Unavailable, KernelFault = Error }) {
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  const requiredLimits = {};
  for (const name in adapter.limits) if (LIMITS.test(name)) requiredLimits[name] = adapter.limits[name];
  const requiredFeatures = FEATURES.filter((name) => adapter.features.has(name));
  const device = await adapter.requestDevice({ requiredFeatures, requiredLimits });
  const { STORAGE, UNIFORM, COPY_SRC, COPY_DST, MAP_READ, QUERY_RESOLVE } = GPUBufferUsage;
  const querySet = device.features.has("timestamp-query") && device.createQuerySet({ type: "timestamp", count: 2 });
  const pipelines = new Map();

  async function compile({ source, code, features, bindings }) {
    const lacking = features.find((name) => !device.features.has(name));
    if (lacking) throw new Unsupported(`${source} needs ${lacking}, which the device lacks`);
    const module = device.createShaderModule({ code });
    const problem = (await module.getCompilationInfo()).messages.find(({ type }) => type === "error");
    if (problem) throw new Unavailable(`${source}:${problem.lineNum}: ${problem.message}`);
    const visibility = GPUShaderStage.COMPUTE;
    const entries = bindings.map(([binding, type]) => ({ binding, visibility, buffer: { type } }));
    const layout = device.createPipelineLayout({ bindGroupLayouts: [device.createBindGroupLayout({ entries })] });
    try {
      return await device.createComputePipelineAsync({ layout, compute: { module, entryPoint: "main" } });
    } catch (error) {
      throw new Unavailable(`${source}: the device cannot build it: ${error.message}`);
    }
  }

  function contentsOf({ operands, outputs, uniforms }, tensors, fill) {
    const filled = ({ dtype, shape }) => {
      const bytes = sizeOf(shape) * ARRAYS[dtype][0].BYTES_PER_ELEMENT;
      return new Uint32Array(Math.ceil(bytes / 4)).fill(fill);
    };
    const contents = [...operands.map((name) => tensors[name].data), ...outputs.map(filled)];
    if (uniforms.length) {
      contents.push(new Uint32Array(roundedUp(uniforms.length, 4)));
      contents.at(-1).set(uniforms);
    }
    const size = Math.max(...contents.map(({ byteLength }) => byteLength));
    const limit = Math.min(device.limits.maxStorageBufferBindingSize, device.limits.maxBufferSize);
    if (size > limit) {
      throw new Unsupported(`a tensor takes ${count(size)} bytes, and the device binds at most ${count(limit)}`);
    }
    return contents;
  }

  /** Each output's bytes, and the time. `made` gathers the buffers, for the caller to destroy. */
  async function dispatch(pipeline, calls, contents, made) {
    const create = (descriptor) => made[made.push(device.createBuffer(descriptor)) - 1];
    device.pushErrorScope("out-of-memory");
    device.pushErrorScope("validation");
    const buffers = contents.map(({ buffer, byteLength }) => {
      const size = roundedUp(byteLength, 4);
      const made = create({ size, usage: STORAGE | UNIFORM | COPY_SRC, mappedAtCreation: true });
      new Uint8Array(made.getMappedRange()).set(new Uint8Array(buffer));
      made.unmap();
      return made;
    });
    const entries = calls.bindings.map(([binding]) => ({ binding, resource: { buffer: buffers[binding] } }));
    const encoder = device.createCommandEncoder();
    const timestampWrites = { querySet, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 };
    const pass = encoder.beginComputePass(querySet ? { timestampWrites } : {});
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(...calls.workgroups);
    pass.end();
    const stamps = create({ size: 16, usage: QUERY_RESOLVE | COPY_SRC });
    if (querySet) encoder.resolveQuerySet(querySet, 0, 2, stamps, 0);
    const written = buffers.slice(calls.operands.length, calls.operands.length + calls.outputs.length);
    const staged = [stamps, ...written].map((buffer) => {
      const copy = create({ size: buffer.size, usage: MAP_READ | COPY_DST });
      encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
      return copy;
    });
    const started = performance.now();
    device.queue.submit([encoder.finish()]);
    const [invalid, full] = await Promise.all([device.popErrorScope(), device.popErrorScope()]);
    if (full) throw new Unavailable("the device ran out of memory");
    if (invalid) throw new KernelFault(`${calls.source} cannot be dispatched: ${invalid.message}`);
    await Promise.all(staged.map((buffer) => buffer.mapAsync(GPUMapMode.READ)));
    const waited = (performance.now() - started) / 1e3;
    const [times, ...bytes] = staged.map((buffer) => buffer.getMappedRange().slice(0));
    const [begin, end] = new BigUint64Array(times);
    // A browser may round timestamps so coarsely that a short dispatch takes no time.
    const onDevice = end > begin;
    return { bytes, seconds: onDevice ? Number(end - begin) / 1e9 : waited, onDevice };
  }

  /** The output, from its bytes after each of the two dispatches. */
  function written({ source, fills }, { name, dtype, shape }, bytes) {
    const [Stored, Narrow] = ARRAYS[dtype];
    const [before, after] = bytes.map((buffer) => new Stored(buffer, 0, sizeOf(shape)));
    const [first, second] = Stored.from(fills);
    const isUntouched = (value, position) => value === second && before[position] === first;
    const untouched = after.filter(isUntouched).length;
    if (untouched) {
      throw new KernelFault(
        `${source} never wrote ${count(untouched)} of the ${count(after.length)} elements of ${name}. ` +
          `The first is [${indexOf(after.findIndex(isUntouched), shape).join(", ")}]`,
      );
    }
    // Only the second dispatch is measured, and max and min may pass over its NaN.
    const kept = after.findIndex((value, position) => value !== first && before[position] === first);
    if (kept >= 0) {
      const element = `${name}[${indexOf(kept, shape).join(", ")}]`;
      throw new KernelFault(`${source} makes ${element} depend on what it held before the dispatch`);
    }
    const data = Narrow ? Narrow.from(after) : after;
    if (Narrow && data.some((value, position) => value !== after[position])) {
      throw new KernelFault(`${source} wrote a number to ${name} that is no ${dtype}`);
    }
    return { dtype, shape, data };
  }

  return async function run(calls, tensors) {
    if (!pipelines.has(calls.code)) pipelines.set(calls.code, compile(calls));
    const pipeline = await pipelines.get(calls.code);
    const [most, limit] = [Math.max(...calls.workgroups), device.limits.maxComputeWorkgroupsPerDimension];
    if (most > limit) {
      throw new KernelFault(
        `${calls.source} cannot be dispatched: it asks for ${count(most)} workgroups in one dimension, ` +
          `and the device's limit is ${count(limit)}`,
      );
    }
    const ends = [];
    for (const fill of calls.fills) {
      const made = [];
      try {
        ends.push(await dispatch(pipeline, calls, contentsOf(calls, tensors, fill), made));
      } finally {
        for (const buffer of made) buffer.destroy();
      }
    }
    const results = calls.outputs.map((output, number) => {
      const bytes = ends.map((end) => end.bytes[number]);
      return [output.name, written(calls, output, bytes)];
    });
    const [{ seconds, onDevice }] = ends.sort((a, b) => b.onDevice - a.onDevice || a.seconds - b.seconds);
    const time = { dtype: "float64", shape: [2], data: Float64Array.of(seconds, onDevice) };
    return Object.fromEntries([...results, [calls.timer, time]]);
  };
}
