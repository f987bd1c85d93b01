// Tells a step that hangs, or that kills the tab, from one during which the page was only out of sight.
//
// A step leaves a note in the tab's storage while it runs. A page that is closed, reloaded or hidden in good
// order takes the note away, so one that the next load finds was left by a tab that died or froze.

import { recall, remember } from "./memory.js";
import { digest } from "./plan.js";

const KEY = `opfarm ${digest}`;
const TICK_MS = 250;
// A phone freezes a hidden page and takes its GPU away. A desktop lets it work on.
const restsWhenHidden = matchMedia("(pointer: coarse)").matches;

export class Died extends Error {}
export class Hung extends Error {}

const earlier = recall("sessionStorage", KEY);
let fatal = [...(earlier?.fatal ?? []), earlier?.running].filter(Boolean);
let running = null;
let rests = 0;

const isResting = () => restsWhenHidden && document.hidden;
const note = (step) => remember("sessionStorage", KEY, { fatal, running: step });

note(null);
addEventListener("pagehide", () => note(null));
document.addEventListener("visibilitychange", () => {
  if (isResting()) rests++;
  note(document.hidden ? null : running);
});

export function forgetDeaths() {
  fatal = [];
  note(null);
}

/** Does `work` until the page has stayed in sight throughout, or `isSound` says that it did no harm. */
export async function undisturbed(work, isSound) {
  for (;;) {
    while (isResting()) await new Promise((wake) => setTimeout(wake, TICK_MS));
    const before = rests;
    const outcome = await work();
    if (rests === before || isSound(outcome)) return outcome;
  }
}

/** The outcome of `work`. Throws `Died` if this step has ended the tab before, and `Hung` if it is late. */
export async function guarded(step, seconds, work) {
  if (fatal.includes(step)) throw new Died("the page died or froze, and was loaded again.");
  running = step;
  note(document.hidden ? null : step);
  // The note leaves for the browser's main process only once the page yields.
  await new Promise((wake) => setTimeout(wake));
  const hung = new Hung(`there was no answer within ${seconds} s.`);
  const deadline = performance.now() + 1000 * seconds;
  let timer;
  try {
    const late = new Promise((_, reject) => (timer = setTimeout(reject, 1000 * seconds, hung)));
    const outcome = await Promise.race([late, work()]);
    if (performance.now() > deadline) throw hung; // Work that blocks the page holds the timer up too.
    return outcome;
  } finally {
    clearTimeout(timer);
    note((running = null));
  }
}
