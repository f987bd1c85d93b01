// The page of a browser that opfarm started. It only swaps frames.

// The server never answers this, and learns of the tab's death when the connection drops.
const lifeline = new AbortController();
fetch("lifeline", { cache: "no-store", signal: lifeline.signal }).catch(() => window.close());

for (;;) {
  const src = await (await fetch("next-frame", { method: "POST" })).text();
  if (!src) continue;
  const frame = Object.assign(document.createElement("iframe"), { src });
  frame.addEventListener("broken", () => frame.isConnected && lifeline.abort());
  document.body.replaceChildren(frame);
}
