// Runs the plan's frames one after another, and says whether this device has the fault.

import { pasteText, resultsFile } from "./answer.js";
import { $ } from "./dom.js";
import { toneOf } from "./judge.js";
import { plan } from "./plan.js";
import { showEnd, showInputs } from "./results.js";
import { runFrame, verdictsOf } from "./running.js";
import { forgetDeaths } from "./watchdog.js";

const HEADLINES = {
  bad: "This device has the fault",
  good: "This device does not have the fault",
  doubt: "Could not tell on this device",
};

function say(headline, reason, tone = "") {
  $("status").textContent = headline;
  $("reason").textContent = reason;
  $("notice").dataset.tone = tone;
}

/** The words of a lone verdict, or else the targets by how they did. */
function reasonFor(tone, ends) {
  const specs = [...new Set(ends.map(({ target }) => target.spec))];
  const verdictsOn = (spec) => ends.filter(({ target }) => target.spec === spec).flatMap(verdictsOf);
  if (specs.length === 1) return verdictsOn(specs[0]).find((verdict) => verdict.tone === tone)?.words ?? "";
  const groups = { bad: "It fails on", doubt: "It could not be checked on", good: "It passes on" };
  const sentences = Object.entries(groups).map(([wanted, opening]) => {
    const found = specs.filter((spec) => toneOf(verdictsOn(spec)) === wanted);
    return found.length ? `${opening} ${found.join(", ")}.` : "";
  });
  return sentences.filter(Boolean).join("\n");
}

async function copy() {
  $("paste").select();
  try {
    await navigator.clipboard.writeText($("paste").value);
    $("copy").textContent = "Copied";
  } catch {
    // Only a secure page has that clipboard, and a phone's attachment is none.
    $("copy").textContent = document.execCommand("copy") ? "Copied" : "Copy the selected text yourself";
  }
}

async function conclude(ends) {
  const tone = toneOf(ends.flatMap(verdictsOf));
  $("paste").value = pasteText(HEADLINES[tone], document.title, ends);
  if (plan.kept) Object.assign($("save"), { href: URL.createObjectURL(await resultsFile(ends)), hidden: false });
  $("answer").hidden = false;
  say(HEADLINES[tone], reasonFor(tone, ends), tone);
}

async function main() {
  $("copy").onclick = copy;
  $("again").onclick = () => {
    forgetDeaths();
    location.reload();
  };
  const rescue = `If it goes blank, or freezes for over ${plan.timeout} seconds, reload it for the verdict.`;
  say("Running…", `Keep this page in front. ${rescue}`);
  showInputs();
  Object.assign($("bar"), { max: plan.frames.length, hidden: false });
  // A case may block the page for good, so the advice is to be on the screen before the first one starts.
  await new Promise((painted) => setTimeout(painted, 100));
  const ends = [];
  for (const number of plan.frames.keys()) {
    ends.push(await runFrame(number));
    showEnd(ends.at(-1));
    $("bar").value = ends.length;
  }
  await conclude(ends);
}

main()
  .catch((error) => say(HEADLINES.doubt, `The page itself failed: ${error}`, "doubt"))
  .finally(() => ($("bar").hidden = true));
