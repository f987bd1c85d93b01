// Runs each case's ONNX model in a session of its own.

const FATAL = 4;

export async function open({ variant, options, library, files, Unsupported, Unavailable }) {
  // The coordinator sends only the build that the option `build` chose.
  const script = files.find((name) => /^ort(\.\w+)?\.min\.mjs$/.test(name));
  if (!script) throw new Unavailable("the library has no ort.min.mjs, nor any other build");
  const ort = await import(library + script);
  ort.env.wasm.wasmPaths = library;
  ort.env.wasm.numThreads = 1;
  ort.env.logLevel = "fatal";
  if (variant === "webgpu") {
    // The adapter that the target's dimensions describe.
    ort.env.webgpu.powerPreference = "high-performance";
  }

  const settings = (optimization, alone) => ({
    executionProviders: [variant],
    graphOptimizationLevel: optimization,
    logSeverityLevel: FATAL,
    // Otherwise a node that WebGPU lacks would run in wasm, as a model's arithmetic on shapes must.
    extra: variant === "wasm" || !alone ? {} : { session: { disable_cpu_ep_fallback: "1" } },
  });

  function tensor({ dtype, data, shape }) {
    // Older versions take only a Float16Array, in a browser that has one.
    const halves = dtype === "float16" && globalThis.Float16Array;
    return new ort.Tensor(dtype, halves ? new Float16Array(data.buffer) : data, shape);
  }

  /** JSEP does not refuse float16 on a device without it. Its shaders fail to compile, and it gives zeros. */
  async function unlessFloat16IsLacking(work) {
    const device = variant === "webgpu" && (await ort.env.webgpu.device);
    if (!device || device.features.has("shader-f16")) return work();
    device.pushErrorScope("validation");
    try {
      return await work();
    } finally {
      if (await device.popErrorScope()) throw new Error("it requires f16 but the device does not support it");
    }
  }

  async function compute({ "": model, ...inputs }, optimization, { hasFloat16, alone }) {
    const feeds = mapValues(inputs, tensor);
    const session = await ort.InferenceSession.create(model.data, settings(optimization, alone));
    try {
      const work = () => session.run(feeds, { logSeverityLevel: FATAL });
      const results = await (hasFloat16 ? unlessFloat16IsLacking(work) : work());
      return mapValues(results, ({ type, dims, data }) => ({ dtype: type, shape: dims, data }));
    } finally {
      await session.release();
    }
  }

  return async function run({ refusal, optimiserFault, ...how }, tensors) {
    const attempt = (optimization) =>
      compute(tensors, optimization, how).catch((error) => {
        const words = String(error).match(refusal);
        throw words ? new Unsupported(words[0]) : error;
      });
    try {
      return await attempt(options.optimization);
    } catch (error) {
      if (!(error instanceof Unsupported) || options.optimization === "disabled") throw error;
      // This throws Unsupported if the graph is also refused as it was given.
      await attempt("disabled");
      throw new Error(`${optimiserFault}: ${error.message}`);
    }
  };
}

function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
}
