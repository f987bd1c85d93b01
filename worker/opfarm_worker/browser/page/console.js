// Sends the frame's errors and warnings to the child's standard error.

let allowance = 0;
let sending = Promise.resolve();

export function log(...parts) {
  if (allowance-- <= 0) return;
  const body = parts.map((part) => (typeof part === "object" ? describe(part) : String(part))).join(" ");
  sending = sending.then(() => fetch("log", { method: "POST", body: body.slice(0, 2000) })).catch(() => {});
}

function describe(object) {
  if (object?.message) return `${object.name ?? "Error"}: ${object.message}`;
  try {
    return JSON.stringify(object);
  } catch {
    return "[object]";
  }
}

/** Resolves once all has been sent, and lets the next case have its say. */
export function flush() {
  allowance = 20;
  return sending;
}

for (const level of ["error", "warn"]) console[level] = log;
addEventListener("error", (event) => log(event.error ?? event.message));
addEventListener("unhandledrejection", (event) => log(event.reason));
flush();
