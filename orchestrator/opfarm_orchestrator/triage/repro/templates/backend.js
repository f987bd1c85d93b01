// Lives in a frame, and runs one backend's script as a worker's page would. See frames.js.

import { findFacts } from "./apis.js";
import { unlessLost, watchContexts } from "./losses.js";
import { decode } from "./wire.js";

class Unsupported extends Error {}
class Unavailable extends Error {}

let run;

export { findFacts };

export async function open({ script, settings, files }, library, loadScript) {
  const backend = await import(`${library}opfarm/${script}`);
  run = await backend.open({ ...settings, files: Object.keys(files), library, loadScript, Unsupported, Unavailable });
  watchContexts();
}

/** Gives a reply, as wire.py has it. */
export async function obey(order) {
  try {
    // Libraries check a tensor's class, so its bytes are copied to a buffer that was made in this frame.
    const { calls, tensors } = decode(new Uint8Array(order).buffer);
    return { outcome: "done", tensors: await unlessLost(() => run(calls, tensors)) };
  } catch (error) {
    if (error instanceof Unsupported) return { outcome: "unsupported", detail: error.message };
    if (error instanceof Unavailable) return { outcome: "unavailable", detail: error.message };
    return { outcome: "crash", detail: String(error) };
  }
}
