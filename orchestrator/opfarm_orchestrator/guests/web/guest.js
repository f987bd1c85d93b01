// Joins, shows the frames that the host names, and leaves.

import { fill, read } from "./introduction.js";
import { findFacts } from "./apis.js";

const $ = (id) => document.getElementById(id);
const line = new Worker("line.js");
const tallies = new Map();
// A phone freezes a hidden page and takes its GPU away, which must not read as a hang or a crash.
const leavesWhenHidden = matchMedia("(pointer: coarse)").matches;
let wanted = false;
let joining = false;
let visit = null;
let wakeLock = null;
let idleTimer;

function say(text) {
  $("status").textContent = text;
}

function want(staying) {
  wanted = staying;
  $("introduction").hidden = staying;
  $("leave").hidden = $("awake").hidden = !staying;
  if (!staying) wakeLock?.release();
}

async function keepAwake() {
  wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
  $("awake").textContent = wakeLock
    ? "The screen stays on. Keep this page in front."
    : "Keep this page in front, and the screen on.";
}

async function join() {
  if (!wanted || visit || joining || (leavesWhenHidden && document.hidden)) return;
  joining = true;
  try {
    const body = JSON.stringify({ ...read($("introduction")), facts: await findFacts() });
    const response = await fetch("join", { method: "POST", body });
    if (!response.ok) return stop(await response.text());
    ({ visit } = await response.json());
    if (!wanted) return depart();
    line.postMessage({ visit });
    idle();
  } catch {
    say("Cannot reach the host. Trying again…");
    setTimeout(join, 3000);
  } finally {
    joining = false;
  }
}

function depart() {
  $("stage").replaceChildren();
  clearTimeout(idleTimer);
  if (visit) navigator.sendBeacon(`${visit}leave`);
  visit = null;
  line.postMessage({ visit });
}

function stop(reason) {
  want(false);
  depart();
  say(reason);
}

function rejoin() {
  depart();
  say("Lost the host. Joining again…");
  setTimeout(join, 1000);
}

function idle() {
  say("Joined. Waiting for a run.");
}

function count(title) {
  if (!tallies.has(title)) {
    const row = $("progress").tBodies[0].insertRow();
    row.insertCell().textContent = title;
    tallies.set(title, { cell: row.insertCell(), cases: 0 });
    $("progress").hidden = false;
  }
  const tally = tallies.get(title);
  tally.cell.textContent = (++tally.cases).toLocaleString();
  say(`Running ${title}`);
  clearTimeout(idleTimer);
  idleTimer = setTimeout(idle, 10_000);
}

function show(page, title) {
  clearTimeout(idleTimer);
  $("stage").replaceChildren();
  if (!page) return idle();
  say(`Loading ${title}`);
  const frame = Object.assign(document.createElement("iframe"), { src: page, tabIndex: -1 });
  frame.addEventListener("case", () => count(title));
  // If its backend has ended, the host soon says so. Otherwise an answer was lost, and only leaving ends the wait.
  frame.addEventListener("broken", () => setTimeout(() => frame.isConnected && rejoin(), 3000));
  $("stage").append(frame);
}

line.onmessage = ({ data }) => {
  if (data.visit !== visit) return;
  line.postMessage({ seen: true });
  if (data.refusal) stop(data.refusal);
  else if (data.ended) rejoin();
  else show(data.page, data.title);
};

$("introduction").addEventListener("submit", (event) => {
  event.preventDefault();
  want(true);
  say("Joining…");
  keepAwake();
  join();
});
$("leave").addEventListener("click", () => stop("You have left."));
addEventListener("pagehide", depart);
addEventListener("pageshow", join);
document.addEventListener("visibilitychange", () => {
  if (!wanted) return;
  if (!document.hidden) keepAwake().then(join);
  else if (leavesWhenHidden) depart();
});

const { browser, version, apis } = await findFacts();
const working = Object.keys(apis).filter((api) => apis[api]);
$("browser").textContent = `${browser} ${version}: ${working.join(", ")}\n${apis.webgl?.gpu ?? ""}`;
await fill($("introduction"));
want(false);
say("Lend this browser to a test of ML operators. Nothing is installed, and you can leave at any time.");
