// Runs one of the plan's frames: one target's answers to one sequence of cases.

import { inFrame } from "./frames.js";
import { doubtful, judgeOutputs, toneOf, untested, verdictOn } from "./judge.js";
import { bytesOf, plan, tensorsOf } from "./plan.js";
import { Died, guarded, Hung, undisturbed } from "./watchdog.js";
import { decode, encode } from "./wire.js";

const OPEN_SECONDS = 180;

/** Short enough for wire.py, and with no half of a character at its end. */
function brief(text) {
  const start = String(text).slice(0, 1500);
  return start.toWellFormed?.() ?? start;
}

async function answer(backend, step, each) {
  const order = bytesOf(each.order);
  let reply;
  try {
    reply = await guarded(step, plan.timeout, () => backend.obey(order));
  } catch (error) {
    if (!(error instanceof Died || error instanceof Hung)) throw error;
    reply = { outcome: error instanceof Hung ? "hang" : "crash", detail: error.message };
  }
  const { outcome, tensors } = reply;
  const detail = brief(reply.detail ?? "");
  // What is judged is what would be sent back, byte for byte.
  const message = new Blob([encode({ outcome, detail, tensors })]);
  const results = decode(await message.arrayBuffer()).tensors;
  const outputs = outcome === "done" ? judgeOutputs(results, each.outputs, tensorsOf) : [];
  const verdict = verdictOn(each, { outcome, detail, outputs }, plan.profile);
  return { case: each, outcome, message, outputs, verdict };
}

/** After a crash or a hang the library is not trusted, so that is its last answer. */
const isFatal = ({ outcome }) => outcome === "crash" || outcome === "hang";

async function attempt(number) {
  const { target: index, cases, omitted } = plan.frames[number];
  const target = plan.targets[index];
  const end = { target, cases, omitted, answers: [] };
  if (!cases.length) return end;
  try {
    await inFrame(target, async (backend) => {
      await guarded(`${number}`, OPEN_SECONDS, async () => {
        end.facts = await backend.findFacts([target.api]);
        end.lacksApi = !end.facts.apis[target.api];
        if (end.lacksApi) throw new Error(`this browser has no working ${target.api}.`);
        await backend.open();
      });
      // A fault that shows only at times gets several tries.
      for (let tries = 0; tries < plan.repeats && toneOf(verdictsOf(end)) !== "bad"; tries++) {
        end.answers = [];
        for (const [place, each] of cases.entries()) {
          end.answers.push(await answer(backend, `${number} ${place}`, each));
          if (isFatal(end.answers.at(-1))) return;
        }
      }
    });
  } catch (error) {
    end.trouble = brief(error?.message ?? error);
  }
  return end;
}

/**
 * Gives the target, its cases, those `omitted` since it cannot translate them, the browser's `facts`, the
 * `answers`, and any `trouble` that cut them short. `lacksApi` says that the trouble is only that.
 */
export function runFrame(number) {
  return undisturbed(
    () => attempt(number),
    (end) => toneOf(verdictsOf(end)) === "good",
  );
}

export function troubleOf({ trouble, lacksApi }) {
  if (trouble === undefined) return null;
  return lacksApi ? untested(trouble) : doubtful(`It did not run: ${trouble}`);
}

/** Each case that has a verdict, or that was left out, in their order. */
export function casesOf({ answers, omitted }) {
  const left = omitted.map((each) => ({ case: each, verdict: untested(each.why), outputs: [] }));
  return [...answers.filter(({ verdict }) => verdict), ...left].sort((a, b) => a.case.position - b.case.position);
}

export const verdictsOf = (end) => [troubleOf(end), ...end.answers.map(({ verdict }) => verdict)].filter(Boolean);
