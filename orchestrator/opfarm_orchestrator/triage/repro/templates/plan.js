// What the page is to run, as page.py wrote it.

import { decode } from "./wire.js";

const holder = document.getElementById("plan");

export const plan = JSON.parse(holder.textContent);
export const { digest } = holder.dataset;

export function bytesOf(file) {
  const binary = atob(plan.files[file]);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

export const tensorsOf = (file) => decode(bytesOf(file).buffer).tensors;
