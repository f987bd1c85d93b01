// Runs a plan's cases with the libraries that it holds, and shows the values and the verdict. See page.py.

const plan = JSON.parse(document.getElementById("plan").textContent);
const LIBRARY = "https://library.invalid/";
const FRAME_SECONDS = 180;

class Unsupported extends Error {}
class Unavailable extends Error {}

function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

function toBase64(data) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.indexOf(",") + 1));
    reader.readAsDataURL(new Blob([data]));
  });
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

/** Serves the embedded files to script tags, imports and fetches. */
function mount(files) {
  const urls = {};
  for (const [name, index] of Object.entries(files)) {
    const type = name.endsWith(".wasm") ? "application/wasm" : "text/javascript";
    const blob = new Blob([fromBase64(plan.files[index])], { type });
    urls[LIBRARY + name] = URL.createObjectURL(blob);
  }
  add(document.head, "script", { type: "importmap", textContent: JSON.stringify({ imports: urls }) });
  const { fetch } = window;
  window.fetch = (resource, ...rest) => fetch(urls[resource] ?? resource, ...rest);
  return (url) =>
    new Promise((onload, onerror) => add(document.head, "script", { src: urls[url], onload, onerror }));
}

/** One target's answers to one sequence of cases, from a newly loaded library. */
async function runFrame({ target, cases }) {
  const { files, script, settings, api } = plan.targets[target];
  const loadScript = mount(files);
  const { decode, encode } = await import(`${LIBRARY}opfarm/wire.js`);
  const facts = await (await import(`${LIBRARY}opfarm/apis.js`)).findFacts([api]);
  if (!facts.apis[api]) return { facts, trouble: `this browser has no working ${api}` };
  const { open } = await import(`${LIBRARY}opfarm/${script}`);
  const host = { files: Object.keys(files), library: LIBRARY, loadScript, Unsupported, Unavailable };
  const run = await open({ ...settings, ...host });
  const read = (file) => decode(fromBase64(plan.files[file]).buffer);

  async function answer({ order, outputs }) {
    let reply;
    try {
      const { calls, tensors: inputs } = read(order);
      reply = { outcome: "done", tensors: await run(calls, inputs) };
    } catch (error) {
      const outcome =
        error instanceof Unsupported ? "unsupported" : error instanceof Unavailable ? "unavailable" : "crash";
      reply = { outcome, detail: String(error).slice(0, 1500) };
    }
    const { outcome, detail } = reply;
    const message = new Blob([encode(reply)]);
    const results = decode(await message.arrayBuffer()).tensors;
    const judged = detail ? { rows: [], faults: [] } : judge(results, outputs, (file) => read(file).tensors);
    return { ...judged, outcome, detail, reply: plan.kept && (await toBase64(message)) };
  }

  // A fault that shows only at times gets several tries.
  let answers = [];
  for (let tries = 0; tries < plan.repeats && !answers.some(fails); tries++) {
    answers = [];
    for (const each of cases) answers.push(await answer(each));
  }
  return { facts, answers };
}

const fails = ({ outcome, faults }) => outcome === "crash" || faults.length > 0;

const troubled = (error) => ({ trouble: String(error?.message ?? error).slice(0, 1500) });

function inFrame(number) {
  const frame = add(document.body, "iframe", { src: `?frame=${number}`, hidden: true });
  return new Promise((resolve) => {
    onmessage = ({ source, data }) => source === frame.contentWindow && data?.ended && resolve(data.ended);
    setTimeout(resolve, FRAME_SECONDS * 1000, { trouble: `no answer within ${FRAME_SECONDS} s` });
  }).finally(() => frame.remove());
}

/** A case that only primes the next has no verdict, unless it does not run. */
function verdictOn({ outputs, doubt }, { outcome, detail, faults }) {
  if (outcome === "crash") return `WRONG: it crashes. ${detail}`;
  if (faults.length) return `WRONG: ${faults.join(" ")}`;
  if (detail) return `Not judged: it did not run. ${detail}`;
  if (doubt) return `Inconclusive: ${doubt}`;
  return outputs.length ? `Right: every element passes the profile ${plan.profile}.` : "";
}

function show({ target, cases }, { facts, answers = [], trouble }) {
  const results = document.getElementById("results");
  const { spec, api } = plan.targets[target];
  const device = [facts?.browser, facts?.version, facts?.apis[api]?.gpu].filter(Boolean).join(" ");
  add(results, "h2", { textContent: `${spec} on ${device || "this browser"}` });
  if (trouble) add(results, "p", { textContent: `It did not run: ${trouble}` });
  for (const [number, answer] of answers.entries()) {
    const verdict = verdictOn(cases[number], answer);
    if (!verdict) continue;
    const line = add(results, "p", { textContent: cases[number].title });
    add(line, "br");
    add(line, "span", { textContent: verdict, className: fails(answer) ? "verdict wrong" : "verdict" });
    if (!answer.rows.length) continue;
    const table = add(results, "table");
    const heading = add(table, "tr");
    for (const textContent of ["element", "expected", "got here"]) add(heading, "th", { textContent });
    for (const { cells, wrong } of answer.rows) {
      const row = add(table, "tr");
      const [, , got] = cells.map((textContent) => add(row, "td", { textContent }));
      got.className = wrong ? "wrong" : "";
    }
  }
}

/** A repro's last word. It is the all-clear only if every case ran, and the last could have failed. */
function conclusion({ cases }, { answers = [], trouble }) {
  if (answers.some(fails)) return "WRONG: it fails here.";
  if (trouble || answers.some(({ detail }) => detail)) return "Not judged: it did not run here.";
  if (cases.at(-1).doubt) return "Inconclusive: a wrong answer could have passed too.";
  return "Right: the fault does not show here.";
}

async function main() {
  const own = new URLSearchParams(location.search).get("frame");
  if (own !== null) {
    return parent.postMessage({ ended: await runFrame(plan.frames[own]).catch(troubled) }, "*");
  }
  const ends = [];
  for (const [number, frame] of plan.frames.entries()) {
    ends.push(await (plan.frames.length > 1 ? inFrame(number) : runFrame(frame).catch(troubled)));
    show(frame, ends[number]);
  }
  const status = document.getElementById("status");
  if (!plan.kept) {
    status.className = ends[0].answers?.some(fails) ? "wrong" : "";
    status.textContent = conclusion(plan.frames[0], ends[0]);
  } else {
    status.textContent = "Done.";
    const frames = ends.map(({ facts, trouble, answers = [] }, number) => ({
      spec: plan.targets[plan.frames[number].target].spec,
      positions: plan.frames[number].cases.map(({ position }) => position),
      replies: answers.map(({ reply }) => reply),
      facts,
      trouble,
    }));
    const { userAgent: agent } = navigator;
    const file = JSON.stringify({ opfarm_probe: 1, made: new Date(), agent, cases: plan.kept, frames });
    const href = URL.createObjectURL(new Blob([file]));
    Object.assign(document.getElementById("save"), { href, hidden: false });
  }
}

main();
