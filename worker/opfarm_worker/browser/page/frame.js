// Pulls orders and obeys them, one at a time. ../backend.py describes the script that it runs.

import { flush } from "./console.js";
import { unlessLost, watchContexts } from "./losses.js";
import { findFacts } from "./apis.js";
import { decode, encode } from "./wire.js";

class Unsupported extends Error {}
class Unavailable extends Error {}
class KernelFault extends Error {}

const OUTCOMES = [
  [Unsupported, "unsupported"],
  [Unavailable, "unavailable"],
  [KernelFault, "fault"],
];

function loadScript(src) {
  return new Promise((onload, reject) => {
    const onerror = () => reject(new Unavailable(`the library has no ${src.split("/library/").pop()}`));
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
}

let run;

const ORDERS = {
  async facts({ apis }) {
    return { facts: await findFacts(apis) };
  },
  async open({ script, settings }) {
    const { open } = await import(`./backend/${script}`);
    const library = new URL("library/", location).href;
    run = await open({ ...settings, library, loadScript, Unsupported, Unavailable, KernelFault });
    watchContexts();
    return {};
  },
  async run({ calls, tensors }) {
    return { tensors: await unlessLost(() => run(calls, tensors)) };
  },
};

async function obey(order) {
  try {
    return encode({ outcome: "done", ...(await ORDERS[order.kind](order)) });
  } catch (error) {
    const outcome = OUTCOMES.find(([kind]) => error instanceof kind)?.[1] ?? "crash";
    const detail = String(outcome === "crash" ? error : error.message).slice(0, 1500);
    return encode({ outcome, detail: detail.toWellFormed?.() ?? detail });
  }
}

// A case starts only once the last answer has arrived, so a crash or a hang is always the right case's.
async function serve() {
  for (let body = null, count = 0; ; ) {
    const response = await fetch(`exchange${location.search}-${count}`, { method: "POST", body });
    if (!response.ok) return response.status === 410 ? "replaced" : "broken";
    body = null;
    if (response.status === 204) continue;
    const order = decode(await response.arrayBuffer());
    count++;
    body = await obey(order);
    await flush();
  }
}

serve()
  .catch(() => "broken")
  .then((end) => frameElement?.dispatchEvent(new Event(end)));
