// A worker that keeps the guest's line to its host open, even while a long case blocks the page.

const FROZEN_MS = 30_000;
const SILENCE_MS = 15_000;
let current = null;
let unseenSince = null;

/** Passes the host's news on to the page. Gives the HTTP status that ended it, if one did. */
async function watch(visit) {
  for (let seen = "", shown = ""; visit === current; ) {
    if (unseenSince !== null && performance.now() - unseenSince > FROZEN_MS) {
      // A case has hung the page. Staying would hold up every other target of this guest.
      await fetch(`${visit}leave`, { method: "POST" });
      return;
    }
    const signal = AbortSignal.timeout?.(SILENCE_MS);
    const response = await fetch(`${visit}watch?${new URLSearchParams({ seen })}`, { method: "POST", signal });
    if (!response.ok) return response.status;
    seen = await response.text();
    const news = JSON.parse(seen);
    if (news.page !== shown) unseenSince ??= performance.now();
    shown = news.page;
    postMessage({ visit, news });
  }
}

onmessage = async ({ data: { visit, alive } }) => {
  unseenSince = null;
  if (alive) return;
  current = visit;
  if (visit) postMessage({ visit, status: await watch(visit).catch(() => {}) });
};
