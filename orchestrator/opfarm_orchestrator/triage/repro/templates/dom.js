export const $ = (id) => document.getElementById(id);

/** Appends a new element. Whatever comes from a case or a device goes in as `textContent`. */
export function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(parent.ownerDocument.createElement(tag), properties));
}
