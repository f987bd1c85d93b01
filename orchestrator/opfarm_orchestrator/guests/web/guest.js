// Joins, shows the frames that the host names, comes back after an absence, and leaves.

import { findFacts } from "./apis.js";
import { fill, identity, read } from "./introduction.js";
import { recall, remember } from "./memory.js";
import { say, showProgress } from "./notices.js";

const RETRY_MS = 1500;
const ANSWER_MS = 15_000;
// A run's failures are confirmed by further runs, which follow within this time.
const SETTLING_MS = 5000;
/** By HTTP status, the notices after which to join again would not help. */
const DEAD_ENDS = { 403: "expired", 404: "outdated", 409: "displaced", 423: "stopped" };

const $ = (id) => document.getElementById(id);
const line = new Worker("/line.js");
// A phone freezes a hidden page and takes its GPU away, which must not read as a hang or a crash.
const stepsOutWhenHidden = matchMedia("(pointer: coarse)").matches;
let wanted = false;
let joining = false;
let visit = null;
/** For how many seconds the host waits for its guest, and so the guest for its host. */
let patience = 0;
let failingSince = null;
let lastWorked = -Infinity;
let wakeLock = null;

const isAway = () => stepsOutWhenHidden && document.hidden;

function post(route, body) {
  return fetch(route, { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout?.(ANSWER_MS) });
}

function want(staying) {
  wanted = staying;
  remember("sessionStorage", location.pathname, staying);
  $("introduction").hidden = staying;
  $("leave").hidden = !staying;
  if (!staying) wakeLock?.release();
}

async function keepAwake() {
  wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
}

async function join() {
  if (!wanted || visit || joining || isAway()) return;
  joining = true;
  try {
    const response = await post("join", { ...read($("introduction")), facts: await findFacts() });
    if (!response.ok) return turnAway(response.status, await response.text());
    ({ visit, patience } = await response.json());
    failingSince = null;
    if (!wanted || isAway()) depart(wanted ? "away" : "leave");
    else line.postMessage({ visit });
  } catch {
    failingSince ??= performance.now();
    if (!wanted) return;
    if (performance.now() - failingSince >= 1000 * patience) stop("unreachable");
    else rejoin();
  } finally {
    joining = false;
  }
}

/** `how` is "away", for which the host holds the guest's work, or "leave". */
function depart(how) {
  $("stage").replaceChildren();
  if (visit) navigator.sendBeacon(visit + how);
  visit = null;
  line.postMessage({ visit });
}

function rejoin() {
  depart("away");
  say("reconnecting");
  setTimeout(join, RETRY_MS);
}

function stop(notice, advice) {
  want(false);
  depart("leave");
  failingSince = null;
  say(notice, advice);
}

function turnAway(status, reason) {
  if (!(status in DEAD_ENDS)) return stop("refused", reason);
  stop(DEAD_ENDS[status]);
  $("introduction").hidden = true;
}

function showFrame(page) {
  if (page === ($("stage").firstChild?.getAttribute("src") ?? "")) return;
  $("stage").replaceChildren();
  if (!page) return;
  const frame = Object.assign(document.createElement("iframe"), { src: page, tabIndex: -1 });
  // If its backend has ended, the host soon says so. Otherwise an answer was lost, and only a new visit ends the wait.
  frame.addEventListener("broken", () => setTimeout(() => frame.isConnected && rejoin(), 3000));
  $("stage").append(frame);
}

function report(progress, title) {
  if (!progress) return say("joined");
  if (progress.working) lastWorked = performance.now();
  const settled = performance.now() - lastWorked > SETTLING_MS;
  say(!settled ? "running" : progress.done < progress.total ? "paused" : "finished");
  showProgress(progress, progress.working && title);
}

function enter() {
  want(true);
  say("joining");
  keepAwake();
  join();
}

line.onmessage = ({ data }) => {
  if (data.visit !== visit) return;
  line.postMessage({ alive: true });
  if (data.news) {
    showFrame(data.news.page);
    report(data.news.progress, data.news.title);
  } else if (data.status in DEAD_ENDS) turnAway(data.status);
  else rejoin();
};

$("introduction").addEventListener("submit", (event) => {
  event.preventDefault();
  enter();
});
$("leave").addEventListener("click", () => stop("left"));
addEventListener("pagehide", () => depart("away"));
addEventListener("pageshow", join);
document.addEventListener("visibilitychange", () => {
  failingSince = null;
  if (isAway()) depart("away");
  else if (wanted && !document.hidden) keepAwake().then(join);
});

const knock = await post("knock", { identity }).catch(() => null);
if (knock?.ok === false) {
  turnAway(knock.status, await knock.text());
} else {
  const { browser, version, apis } = await findFacts();
  const working = Object.keys(apis).filter((api) => apis[api]);
  $("browser").textContent = `${browser} ${version}: ${working.join(", ")}\n${apis.webgl?.gpu ?? ""}`;
  await fill($("introduction"));
  if (recall("sessionStorage", location.pathname)) {
    enter();
  } else {
    want(false);
    say("welcome");
  }
}
