// The page's last word, from what became of every target.

import { toneOf } from "./judge.js";
import { plan } from "./plan.js";
import { casesOf, troubleOf, verdictsOf } from "./running.js";

export const HEADLINES = {
  bad: "This device has the fault",
  good: "This device does not have the fault",
  doubt: "Could not tell on this device",
};
const OPENINGS = {
  bad: "It fails on",
  doubt: "It could not be checked on",
  good: "It passes on",
  untested: "It was not tested on",
};

/**
 * A target is untested if it cannot translate the call in question, or if the browser never had its API.
 * An API that goes away between two frames is a doubt.
 */
function standingOf(target, ends) {
  const verdicts = ends.flatMap(verdictsOf);
  const omitted = ends.flatMap((end) => end.omitted);
  const standing = { target, omitted, tone: toneOf(verdicts) };
  if (standing.tone !== "bad") {
    const opened = ends.filter(({ cases }) => cases.length);
    if (omitted[0]?.position === 0) return { ...standing, ...casesOf(ends[0])[0].verdict };
    if (opened.every(({ lacksApi }) => lacksApi)) return { ...standing, ...troubleOf(opened[0]) };
  }
  const telling = verdicts.find(({ tone }) => tone === standing.tone) ?? verdicts.find(({ tone }) => tone !== "good");
  return { ...standing, words: telling?.words ?? "" };
}

/** The words of a lone target, or else the targets by how they did. */
function reasonFor(standings) {
  if (standings.length === 1) return standings[0].words;
  const sentences = Object.entries(OPENINGS).map(([wanted, opening]) => {
    const specs = standings.filter(({ tone }) => tone === wanted).map(({ target }) => target.spec);
    return specs.length ? `${opening} ${specs.join(", ")}.` : "";
  });
  return sentences.filter(Boolean).join("\n");
}

/** An untested target stands in the way of the all-clear where nothing else answers for the name that chose it. */
export function summingUp(ends) {
  const standings = plan.targets.map((target) => standingOf(target, ends.filter((end) => end.target === target)));
  const tested = standings.filter(({ tone }) => tone !== "untested");
  const answered = new Set(["", ...tested.map(({ target }) => target.askedAs)]);
  const tone = toneOf(standings.filter((each) => tested.includes(each) || !answered.has(each.target.askedAs)));
  const isWhole = standings.every((each) => tested.includes(each) && !each.omitted.length);
  const headline = tone === "good" && !isWhole ? `${HEADLINES.good} in what could be tested` : HEADLINES[tone];
  return { headline, reason: reasonFor(standings), tone };
}
