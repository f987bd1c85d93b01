// Runs the plan's frames one after another, and says whether this device has the fault.

import { pasteText, resultsFile } from "./answer.js";
import { $ } from "./dom.js";
import { plan } from "./plan.js";
import { showEnd, showInputs } from "./results.js";
import { runFrame } from "./running.js";
import { HEADLINES, summingUp } from "./summing.js";
import { forgetDeaths } from "./watchdog.js";

function say(headline, reason, tone = "") {
  $("status").textContent = headline;
  $("reason").textContent = reason;
  $("notice").dataset.tone = tone;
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
  const { headline, reason, tone } = summingUp(ends);
  $("paste").value = pasteText(headline, document.title, ends);
  if (plan.kept) Object.assign($("save"), { href: URL.createObjectURL(await resultsFile(ends)), hidden: false });
  $("answer").hidden = false;
  say(headline, reason, tone);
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
