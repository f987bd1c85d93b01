// The view lives in the URL's fragment, so that it can be bookmarked, sent and gone back to.

export const view = () => new URLSearchParams(location.hash.slice(1));

/** The address of a view. A list repeats its key, and an empty value removes it. */
export function address(changes, base = new URLSearchParams()) {
  for (const [key, value] of Object.entries(changes)) {
    base.delete(key);
    for (const each of [value].flat()) if (each) base.append(key, each);
  }
  return `#${base}`;
}

/** Each change is one step in the history, unless it changes nothing or `replace` merges it with the last. */
export function change(changes, { replace = false } = {}) {
  const next = address(changes, view());
  const sorted = (text) => String(text.split(/[#&]/).filter(Boolean).sort());
  const same = sorted(next) === sorted(String(view()));
  history[replace || same ? "replaceState" : "pushState"](null, "", next);
  dispatchEvent(new Event("hashchange"));
}
