let calls = 0;
const never = new Promise(() => {});
const text = (value) => {
  const data = new TextEncoder().encode(JSON.stringify(value));
  return { y: { dtype: "uint8", shape: [data.length], data } };
};

export async function open({ variant, flags, library, files, loadScript, Unsupported }) {
  if (files.length) await loadScript(`${library}${files[0]}`);
  const gl = variant === "webgl" && document.createElement("canvas").getContext("webgl2");
  if (variant === "webgpu") globalThis.device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const OPERATORS = {
    neg: (tensors, { y }) => {
      const [x] = Object.values(tensors);
      return { [y]: { ...x, data: x.data.map((value) => -value) } };
    },
    identity: (tensors) => tensors,
    state: (_, { options }) => {
      const seen = Object.values(options).map((value) => `${typeof value} ${Object.is(value, -0) ? "-0" : value}`);
      return text({ calls, flags, seen, isolated: crossOriginIsolated, library: globalThis.LIBRARY });
    },
    exp: () => {
      console.error("exp is about to fail", { code: 7 });
      throw new RangeError("exp failed");
    },
    softsign: () => {
      top.stalled = true;
      return never;
    },
    // It is right, but only once the test lets it be.
    abs: (tensors, { y }) => {
      const [x] = Object.values(tensors);
      top.stalled = true;
      return top.localStorage.released ? { [y]: { ...x, data: x.data.map(Math.abs) } } : never;
    },
    loseQuietly: (tensors) => {
      gl.getExtension("WEBGL_lose_context").loseContext();
      return tensors;
    },
    loseAndHang: () => {
      gl.getExtension("WEBGL_lose_context").loseContext();
      return never;
    },
  };
  return async (call, tensors) => {
    calls++;
    if (!OPERATORS[call.operator]) throw new Unsupported(`no ${call.operator} in the page`);
    return OPERATORS[call.operator](tensors, call);
  };
}
