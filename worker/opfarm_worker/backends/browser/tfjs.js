// Loads TensorFlow.js, and makes the calls that translation/tfjs has listed.

const DEFAULT_FLAGS = {
  // Or small tensors would be computed on the CPU, and the GPU's faults would hide.
  WEBGL_CPU_FORWARD: false,
  WEBGPU_CPU_FORWARD: false,
  // The column's heading already tells of software rendering.
  SOFTWARE_WEBGL_ENABLED: true,
  // As on most pages, which are not isolated.
  WASM_HAS_MULTITHREAD_SUPPORT: false,
};
const PLUGINS = { wasm: "tf-backend-wasm.min.js", webgpu: "tf-backend-webgpu.min.js" };
const ARRAYS = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array };

// How tfjs says that a backend lacks a kernel, a type, a rank or the room. It has no class for that.
const LACKS = new RegExp(
  [
    "not registered for backend",
    "not yet (supported|implemented)",
    "only float32 input is supported",
    "must be float32 tensor",
    "(Unknown|Unsupported) dtype",
    "Unsupported \\dD shape",
    "greater than WebGL maximum",
    "XNN status .* Got status 4\\b", // XNNPACK's "unsupported parameter", as for over six axes
  ].join("|"),
);

export async function open(host) {
  const lacks = watchWarnings();
  const tf = await load(host);
  return async function run({ steps, outputs }, arrays) {
    let results = [];
    lacks.length = 0;
    try {
      results = tf.tidy(() => interpret(tf, steps, outputs, arrays, host));
      if (lacks.length) throw new host.Unsupported(lacks[0]);
      const entries = [];
      for (const [index, { name, dtype }] of outputs.entries()) {
        const { shape } = results[index];
        entries.push([name, { dtype, shape, data: new ARRAYS[dtype](await results[index].data()) }]);
      }
      return Object.fromEntries(entries);
    } catch (error) {
      throw LACKS.test(error?.message) ? new host.Unsupported(error.message) : error;
    } finally {
      for (const result of results) result.dispose();
    }
  };
}

function interpret(tf, steps, outputs, arrays, { Unsupported }) {
  const values = {};
  const read = (argument) => {
    if (Array.isArray(argument)) return argument.map(read);
    if (!argument?.tensor) return argument;
    return "part" in argument ? values[argument.tensor][argument.part] : values[argument.tensor];
  };
  for (const [name, { dtype, shape, data }] of Object.entries(arrays)) {
    values[name] = tf.tensor(data, shape, dtype);
  }
  for (const step of steps) {
    const call = step.function.split(".").reduce((namespace, name) => namespace?.[name], tf);
    if (!call) throw new Unsupported(`this version has no tf.${step.function}`);
    values[step.result] = call(...read(step.arguments));
  }
  return outputs.map(({ value }) => read(value));
}

async function load({ variant, flags, library, loadScript, Unavailable }) {
  const wanted = Object.entries(flags).map(([name, text]) => [name, parseFlag(text)]);
  const overrides = Object.entries({ ...DEFAULT_FLAGS, ...Object.fromEntries(wanted) });

  // Some flags are read while the scripts load. Only the address can set them that early.
  const address = location.href;
  history.replaceState(null, "", `?tfjsflags=${overrides.map((pair) => pair.join(":")).join(",")}`);
  try {
    await loadScript(`${library}tf.min.js`);
    if (variant in PLUGINS) await loadScript(library + PLUGINS[variant]);
  } finally {
    history.replaceState(null, "", address);
  }

  const { tf } = globalThis;
  if (variant === "wasm") tf.wasm.setWasmPaths(library);
  if (variant === "webgpu") restoreAdapterInfo();
  if ((await tf.setBackend(variant)) === false || tf.getBackend() !== variant) {
    throw new Unavailable(`tfjs could not start its ${variant} backend`);
  }
  for (const [name, value] of wanted) {
    if (tf.ENV.get(name) !== value) throw new Unavailable(`tfjs did not take the flag ${name}=${value}`);
  }
  return tf;
}

function parseFlag(text) {
  return { true: true, false: false }[text.toLowerCase()] ?? Number(text);
}

/** Browsers have dropped a method without which the versions before 4.22 do not start. */
function restoreAdapterInfo() {
  GPUAdapter.prototype.requestAdapterInfo ??= async function () {
    return this.info;
  };
}

/** A wasm kernel that lacks a type or a rank only says so on the console, and leaves its output unwritten. */
function watchWarnings() {
  const lacks = [];
  for (const level of ["error", "warn"]) {
    const log = console[level];
    console[level] = (...parts) => {
      const text = String(parts[0]);
      if (LACKS.test(text)) lacks.push(text);
      else if (!text.startsWith("Setting feature override")) log(...parts);
    };
  }
  return lacks;
}
