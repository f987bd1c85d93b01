// Finds out which browser this is and what works in it, as facts.py reads it.

import { createContext, isUnconfirmed, runsOn } from "./ml.js";

const BRANDS = { "Microsoft Edge": "edge", "Google Chrome": "chrome", Opera: "opera", Chromium: "chromium" };
const AGENTS = [
  ["firefox", /(?:Firefox|FxiOS)\/([\d.]+)/],
  ["edge", /Edg\w*\/([\d.]+)/],
  ["chrome", /(?:Chrome|CriOS)\/([\d.]+)/],
  ["safari", /Version\/([\d.]+).*Safari/],
];

async function identity() {
  const hints = await navigator.userAgentData?.getHighEntropyValues(["fullVersionList"]).catch(() => null);
  for (const [brand, browser] of Object.entries(BRANDS)) {
    const found = hints?.fullVersionList?.find((entry) => entry.brand === brand);
    if (found) return { browser, version: found.version };
  }
  for (const [browser, pattern] of AGENTS) {
    const found = pattern.exec(navigator.userAgent);
    if (found) return { browser, version: found[1] };
  }
  return { browser: "unknown", version: "unknown" };
}

function webgl() {
  const canvas = document.createElement("canvas");
  const gl = canvas.getContext("webgl2") ?? canvas.getContext("webgl");
  if (!gl) return null;
  const unmasked = gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL;
  const gpu = gl.getParameter(unmasked ?? gl.RENDERER);
  gl.getExtension("WEBGL_lose_context")?.loseContext();
  return { gpu: gpu.slice(0, 200) };
}

async function webgpu() {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) return null;
  const info = adapter.info ?? (await adapter.requestAdapterInfo());
  (await adapter.requestDevice()).destroy();
  const gpu = info.description || `${info.vendor} ${info.architecture}`.trim() || "unknown";
  const fallback = Boolean(info.isFallbackAdapter ?? adapter.isFallbackAdapter);
  // Only Chromium tells the driver, and only with its developer features.
  const driver = (info.driver ?? "").replace(/\p{C}+/gu, " ").trim();
  return { gpu: gpu.slice(0, 200), driver: driver.slice(0, 200), fallback };
}

async function webnn(deviceType) {
  if (!navigator.ml) return null;
  const context = await createContext(deviceType);
  try {
    // An accelerator may take only float16, and only work that is worth the transfer.
    const [dataType, side] = deviceType === "cpu" ? ["float32", 2] : ["float16", 512];
    const builder = new MLGraphBuilder(context);
    const x = builder.input("x", { dataType, shape: [side, side] });
    const graph = await builder.build({ y: builder.matmul(x, x) });
    if (!runsOn(graph, deviceType)) return null;
    const engine = deviceType === "gpu" ? await webgpu() : {};
    if (deviceType === "cpu" || !isUnconfirmed(graph)) return engine ?? {};
    // Without a real GPU, the work is sure to go to the CPU.
    return engine && !engine.fallback ? { ...engine, unconfirmed: true } : null;
  } finally {
    context.destroy();
  }
}

const ENGINES = {
  javascript: () => ({}),
  wasm: () => globalThis.WebAssembly && {},
  webgl,
  webgpu,
  "webnn-cpu": () => webnn("cpu"),
  "webnn-gpu": () => webnn("gpu"),
  "webnn-npu": () => webnn("npu"),
};

export async function findFacts(names = Object.keys(ENGINES)) {
  const apis = {};
  for (const name of names) {
    try {
      apis[name] = (await ENGINES[name]?.()) || undefined;
    } catch (error) {
      console.info(`${name} does not work`, error);
    }
  }
  return { ...(await identity()), apis };
}
