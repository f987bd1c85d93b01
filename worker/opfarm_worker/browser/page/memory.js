// Values that outlive a reload. A browser may refuse a page its storage, which then only forgets.

/** `storage` is "localStorage" or "sessionStorage", by name, since even to read those properties can throw. */
export function recall(storage, key) {
  try {
    return JSON.parse(window[storage].getItem(key));
  } catch {
    return null;
  }
}

export function remember(storage, key, value) {
  try {
    window[storage].setItem(key, JSON.stringify(value));
  } catch (error) {
    console.info(`${storage} does not work`, error);
  }
}
