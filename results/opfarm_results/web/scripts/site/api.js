// Calls the farm. The cookie is the credential, and the header shows that this page sent the request.

/** The farm answered, and said no. */
export class Refusal extends Error {}
/** No answer came, or none in time. */
export class Unanswered extends Error {}

/** How many seconds an answer may take: usually, where results are judged, and where workers may install. */
export const DEADLINES = { usual: 10, judging: 120, launching: 600 };

export const query = (values) =>
  new URLSearchParams(
    Object.entries(values).flatMap(([key, value]) => [value ?? []].flat().map((each) => [key, each])),
  );

/** Gives the answer's JSON. Its deadline covers the body too. */
export async function request(method, path, { body, signal, credential, seconds = DEADLINES.usual } = {}) {
  const headers = { "Opfarm-Page": "1", "Content-Type": "application/json" };
  if (credential) headers.Authorization = `Bearer ${credential}`;
  signal?.throwIfAborted();
  const ending = new AbortController();
  signal?.addEventListener("abort", () => ending.abort(), { signal: ending.signal });
  const unsure = method === "GET" ? "" : " It may still act on the request.";
  const overdue = `the farm did not answer within ${seconds} seconds.${unsure}`;
  const timer = setTimeout(() => ending.abort(new Unanswered(overdue)), seconds * 1000);
  try {
    const options = { method, headers, signal: ending.signal, body: JSON.stringify(body) };
    const response = await fetch(path, options);
    const text = await response.text();
    if (!response.ok) throw refusalOf(response, text);
    return JSON.parse(text || "null");
  } catch (error) {
    if (ending.signal.aborted) throw ending.signal.reason;
    throw error instanceof TypeError ? new Unanswered("the farm cannot be reached.") : error;
  } finally {
    clearTimeout(timer);
    ending.abort();
  }
}

function refusalOf({ status, headers }, text) {
  const isJson = headers.get("Content-Type")?.startsWith("application/json");
  const detail = (isJson && JSON.parse(text).detail) || `the farm answered with the status ${status}.`;
  const hadCredential = Boolean(headers.get("WWW-Authenticate")?.includes("invalid_token"));
  return Object.assign(new Refusal(detail), { status, hadCredential });
}

/** A request within a session. If that has ended, the login page takes over and says why. */
export const call = (method, path, options) =>
  request(method, path, options).catch((error) => {
    if (error.status === 401) reenter();
    throw error;
  });

export const get = (path, values, signal, seconds) =>
  call("GET", `${path}?${query(values)}`, { signal, seconds });

/** As `get`, for what the farm must judge results to answer. */
export const getJudged = (path, values, signal) => get(path, values, signal, DEADLINES.judging);

/** Asks for the page anew. Unlike a reload, this is same-site even if a link from elsewhere led here. */
export function reenter() {
  location.replace(`/${location.search ? "" : "?again"}${location.hash}`);
}

/** Why a request failed, as a sentence. */
export function cause(error) {
  if (!(error instanceof Refusal || error instanceof Unanswered)) {
    reportError(error);
    return `This page has failed (${error.message}). Reload it, since the farm may have been upgraded.`;
  }
  // Other first words may be a user's, such as a worker's name.
  const capital = (word) => word[0].toUpperCase() + word.slice(1);
  return error.message.replace(/^(the|this|that|there|a|no|unknown) /, capital);
}
