// The site's frame: its navigation, and the page that the URL names.
import { h, put } from "../dom.js";
import { address, view } from "../view.js";
import { call, get, reenter } from "./api.js";
import { diffPage } from "./diff.js";
import { historyPage } from "./history.js";
import { actionButton, complain, link } from "./parts.js";
import { runPage } from "./run.js";
import { launchPage, runsPage } from "./runs.js";
import { devicePage, workersPage } from "./workers.js";

/** Each page, its tab, and the keys of the view that make it another page. */
const PAGES = new Map([
  ["runs", [runsPage, "runs", []]],
  ["launch", [launchPage, "runs", []]],
  ["run", [runPage, "runs", ["run", "partial"]]],
  ["history", [historyPage, "runs", ["type", "row", "target"]]],
  ["workers", [workersPage, "workers", []]],
  ["device", [devicePage, "workers", ["worker", "device"]]],
  ["diff", [diffPage, "diff", ["old", "new"]]],
]);
const TABS = { runs: "Runs", workers: "Workers", diff: "Compare" };

document.querySelector("main").before(h("p.problem", { role: "alert" }));
const me = await get("/site/visitor");
const navigation = new Map(Object.entries(TABS).map(([page, text]) => [page, link({ page }, text)]));
document.getElementById("top").append(
  h("nav", [...navigation.values()]),
  h("span.visitor.note", `${me.name}, ${me.role}`),
  actionButton("Log out", () => call("DELETE", "/site/session").then(reenter), "button.quiet"),
);

let current = { leave: new AbortController() };

async function openPage(again) {
  // Whoever is logged in has no use for a link's code, which must not stay in the history.
  history.replaceState(null, "", `/${address({ login: "" }, view())}`);
  const name = view().get("page");
  const allowed = PAGES.has(name) && (name !== "launch" || me.role !== "viewer");
  const [draw, tab, keys] = PAGES.get(allowed ? name : "runs");
  const identity = JSON.stringify([name, keys.map((key) => view().get(key))]);
  if (identity === current.identity && !again) return;
  current.leave.abort();
  current = { identity, leave: new AbortController() };
  const { signal } = current.leave;
  for (const [page, anchor] of navigation) anchor.ariaCurrent = page === tab ? "page" : null;
  complain(null);
  const main = h("main", h("p.note.loading", "Loading…"));
  document.querySelector("main").replaceWith(main);
  try {
    await draw(main, { visitor: me, signal, reopen: () => void (signal.aborted || openPage(true)) });
  } catch (error) {
    put(main);
    complain(error);
  }
}

addEventListener("hashchange", () => openPage(false));
openPage(false);
