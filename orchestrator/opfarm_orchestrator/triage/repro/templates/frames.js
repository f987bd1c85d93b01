// Gives a target a frame of its own, with a new copy of its library, served from the page itself.

import { $, add } from "./dom.js";
import { bytesOf } from "./plan.js";

const LIBRARY = "https://library.invalid/";

/** Serves the embedded files to a window's imports and fetches, and gives their URLs. */
function mount(window, files) {
  const urls = JSON.parse($("modules").textContent).imports;
  for (const [name, file] of Object.entries(files)) {
    const type = name.endsWith(".wasm") ? "application/wasm" : "text/javascript";
    urls[LIBRARY + name] = window.URL.createObjectURL(new Blob([bytesOf(file)], { type }));
  }
  add(window.document.head, "script", { type: "importmap", textContent: JSON.stringify({ imports: urls }) });
  const { fetch } = window;
  window.fetch = (resource, ...rest) => fetch(urls[resource] ?? resource, ...rest);
  return urls;
}

/** Calls `work` with the functions of backend.js. Whatever still runs in the frame ends with it. */
export async function inFrame(target, work) {
  const frame = add($("stage"), "iframe", { tabIndex: -1 });
  try {
    // Writing gives the frame this page's URL, whose query tfjs needs, without loading the page a second time.
    frame.contentDocument.write("<!doctype html><head></head>");
    frame.contentDocument.close();
    const { head } = frame.contentDocument;
    const urls = mount(frame.contentWindow, target.files);
    const backend = await new Promise((resolve) => {
      frame.started = resolve;
      add(head, "script", { textContent: `frameElement.started(import("${LIBRARY}opfarm/backend.js"))` });
    });
    const loadScript = (url) =>
      new Promise((onload, reject) => {
        add(head, "script", { src: urls[url], onload, onerror: () => reject(new Error(`${url} did not load`)) });
      });
    return await work({ ...backend, open: () => backend.open(target, LIBRARY, loadScript) });
  } finally {
    frame.remove();
  }
}
