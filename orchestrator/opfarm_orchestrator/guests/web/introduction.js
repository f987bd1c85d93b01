// The form in which a guest says what it is: filled from its last visit, or else with what the browser admits.

import { recall, remember } from "./memory.js";

const SYSTEMS = [
  ["android", /Android/],
  ["ios", /iPhone|iPad/],
  ["chromeos", /CrOS/],
  ["windows", /Windows/],
  ["macos", /Macintosh/],
  ["linux", /Linux/],
];

const kept = recall("localStorage", "opfarm") ?? {};
export const identity = kept.identity ?? crypto.getRandomValues(new Uint32Array(4)).join("-").padEnd(16, "-");

async function guesses() {
  const wanted = ["architecture", "bitness", "model", "platformVersion"];
  const hints = (await navigator.userAgentData?.getHighEntropyValues(wanted).catch(() => null)) ?? {};
  let os = SYSTEMS.find(([, pattern]) => pattern.test(navigator.userAgent))?.[0];
  if (os === "macos" && navigator.maxTouchPoints > 1) os = "ios"; // an iPad says that it is a Mac
  return {
    device: hints.model,
    os,
    // On other systems this is not the version that people know.
    os_version: ["android", "macos"].includes(os) ? hints.platformVersion : "",
    arch: { arm64: "arm64", x8664: "x86_64" }[`${hints.architecture}${hints.bitness}`],
  };
}

export const read = (form) => ({ ...Object.fromEntries(new FormData(form)), identity });

/** Fills the form, and from then on keeps whatever is typed. A run resumes only on the very same answers. */
export async function fill(form) {
  const guessed = await guesses();
  const software = `${navigator.userAgent} ${guessed.os_version}`;
  // A version that was typed before an update would label the results wrongly.
  const known = kept.software === software ? kept : { ...kept, os_version: undefined };
  for (const field of form.querySelectorAll("[name]")) {
    field.value = known[field.name] ?? guessed[field.name] ?? "";
  }
  const keep = () => remember("localStorage", "opfarm", { ...read(form), software });
  form.addEventListener("input", keep);
  keep();
}
