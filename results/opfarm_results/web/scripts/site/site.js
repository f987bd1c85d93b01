// The site's frame: who is logged in, its navigation, and the page that the URL names.
import { h } from "../dom.js";
import { view } from "../view.js";
import { actionButton, alertLines, attempt, stopComplaining } from "./alerts.js";
import { call, get, reenter } from "./api.js";
import { farmDevicePage } from "./device.js";
import { diffPage } from "./diff.js";
import { follow, refresh, rememberFocus } from "./fresh.js";
import { historyPage } from "./history.js";
import { launchPage } from "./launch.js";
import { link, loading } from "./parts.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { openSession, takeLinkCode } from "./session.js";
import { workersPage } from "./workers.js";

/** Each page, its tab, and the keys of the view that make it another page. */
const PAGES = new Map([
  ["runs", [runsPage, "runs", []]],
  ["launch", [launchPage, "runs", []]],
  ["run", [runPage, "runs", ["run", "partial"]]],
  ["history", [historyPage, "runs", ["type", "row", "target"]]],
  ["workers", [workersPage, "workers", []]],
  ["device", [farmDevicePage, "workers", ["worker", "device"]]],
  ["diff", [diffPage, "diff", ["old", "new"]]],
]);
const TABS = { runs: "Runs", workers: "Workers", diff: "Compare" };

const navigation = new Map(Object.entries(TABS).map(([page, text]) => [page, link({ page }, text)]));
const visitorName = h("span.visitor.note");
const logOut = () => call("DELETE", "/site/session").then(reenter);
document.getElementById("top").append(
  h("nav", [...navigation.values()]),
  visitorName,
  actionButton("Log out", logOut, "You are still logged in.", "button.quiet"),
);
document.querySelector("main").before(alertLines);

let me = null;
let current = { leave: new AbortController() };

function openPage() {
  const name = view().get("page");
  const allowed = PAGES.has(name) && (name !== "launch" || me.role !== "viewer");
  const [draw, tab, keys] = PAGES.get(allowed ? name : "runs");
  const identity = JSON.stringify([me.role, allowed ? name : "runs", keys.map((key) => view().get(key))]);
  if (identity === current.identity) return;
  current.leave.abort();
  const restoreFocus = name === current.name ? rememberFocus(document.querySelector("main")) : null;
  current = { name, identity, leave: new AbortController() };
  for (const [page, anchor] of navigation) anchor.ariaCurrent = page === tab ? "page" : null;
  const main = h("main", loading());
  document.querySelector("main").replaceWith(main);
  draw(main, { visitor: me, signal: current.leave.signal, restoreFocus });
}

/** A link logs in whom it was made for, in place of whoever was logged in. */
async function switchLogin() {
  const code = takeLinkCode();
  if (code) await attempt(() => openSession(code), "The link did not work, so you keep your earlier login.");
}

function showVisitor(visitor) {
  refresh(visitorName, `${visitor.name}, ${visitor.role}`);
  me = visitor;
  openPage();
}

addEventListener("hashchange", () => {
  stopComplaining();
  switchLogin();
  if (me) openPage();
});
await switchLogin();
// This is also how any page learns of an outage, of a session's end, and of a login in another tab.
follow(() => get("/site/visitor", {}), showVisitor);
