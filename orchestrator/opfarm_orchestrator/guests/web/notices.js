// All that the page says to its guest: what is happening, and what to do about it.

const $ = (id) => document.getElementById(id);
const ASK = "Ask whoever invited you for a new link.";
const STAY = "Keep this page in front, and the screen on.";

/** A headline, advice, and a tone of look.css. */
const NOTICES = {
  welcome: [
    "Lend this browser",
    "It checks how exactly this device computes. Nothing is installed, and you can leave at any time.",
  ],
  joining: ["Joining…", STAY],
  joined: ["Joined. Waiting for a run", STAY],
  running: ["Running…", `${STAY} After a short break, it goes on where it was.`],
  paused: ["Waiting for more work", STAY],
  finished: ["Finished. Thank you!", "You can close this page. If you leave it open, it takes further runs.", "good"],
  reconnecting: ["Reconnecting…", "Stay on the same network as the computer that invited you.", "doubt"],
  left: ["You have left", "You can close this page, or join again."],
  unreachable: [
    "Cannot reach the computer that invited you",
    "Check that you are on the same network, and press Join. If that does not help, ask for a new link.",
    "doubt",
  ],
  expired: ["This link has expired", ASK, "doubt"],
  outdated: ["This link no longer works", ASK, "doubt"],
  displaced: ["This browser has joined in another tab", "Go on there, and close this tab.", "doubt"],
  stopped: ["The test is over. Thank you!", "Whoever invited you has ended it. You can close this page."],
  refused: ["You could not join", "", "doubt"],
};

export function say(name, advice = NOTICES[name][1]) {
  const [headline, , tone = ""] = NOTICES[name];
  // A screen reader speaks the status each time that it is set.
  if ($("status").textContent !== headline) $("status").textContent = headline;
  $("advice").textContent = advice;
  $("notice").dataset.tone = tone;
  $("progress").hidden = true;
  document.title = `${headline} · opfarm guest`;
}

export function showProgress({ done, total }, title) {
  const count = `${done.toLocaleString("en")} of ${total.toLocaleString("en")} ${total === 1 ? "case" : "cases"}`;
  Object.assign($("bar"), { max: total, value: done });
  $("count").textContent = title ? `${count}, now on ${title}` : count;
  $("progress").hidden = false;
}
