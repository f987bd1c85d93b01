// Notices a lost WebGL context or WebGPU device. Libraries tend to hang on one, or to return zeros.

let created = [];
let contexts = [];
let loss = null;
let interrupt = () => {};

function lose(reason) {
  loss ??= new Error(reason);
  interrupt(loss);
}

for (const { prototype } of [HTMLCanvasElement, globalThis.OffscreenCanvas].filter(Boolean)) {
  const { getContext } = prototype;
  prototype.getContext = function (...parameters) {
    const context = getContext.apply(this, parameters);
    if (context?.getShaderPrecisionFormat) created?.push(context);
    return context;
  };
}

if (globalThis.GPUAdapter) {
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = async function (...parameters) {
    const device = await requestDevice.apply(this, parameters);
    device.addEventListener("uncapturederror", ({ error }) => console.error(error));
    device.lost.then(({ reason, message }) => {
      if (reason !== "destroyed") lose(`the WebGPU device was lost: ${message}`);
    });
    return device;
  };
}

/** Called once the library is open. Contexts that it drops before, or makes later, only test for features. */
export function watchContexts() {
  contexts = created.filter((context) => !context.isContextLost());
  created = null;
  for (const { canvas } of contexts) {
    canvas.addEventListener("webglcontextlost", () => lose("the WebGL context was lost"));
  }
}

/** The outcome of `work`, unless a loss comes first or has spoiled it. */
export async function unlessLost(work) {
  const interrupted = new Promise((_, reject) => (interrupt = reject));
  try {
    return await (loss ?? Promise.race([interrupted, work()]));
  } finally {
    interrupt = () => {};
    if (contexts.some((context) => context.isContextLost())) lose("the WebGL context was lost");
    if (loss) throw loss;
  }
}
