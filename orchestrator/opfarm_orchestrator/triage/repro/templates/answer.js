// What goes back to whoever sent the page: text for a bug report, and a probe's file for `opfarm import`.

import { plan } from "./plan.js";
import { outputRows, telling } from "./rows.js";
import { casesOf, troubleOf } from "./running.js";

const MOST_PASTED = 5;

export function deviceOf({ target, facts }) {
  const gpu = facts?.apis[target.api]?.gpu;
  return [facts && `${facts.browser} ${facts.version}`, gpu].filter(Boolean).join(", ") || "this browser";
}

function* elementLines(each, output) {
  const { headings, rowAt } = outputRows(each, output);
  for (const at of telling(output).slice(0, MOST_PASTED)) {
    const [index, ...cells] = rowAt(at);
    yield `${output.name}${index}: ${cells.map((cell, n) => `${headings[n + 1]} ${cell}`).join(", ")}`;
  }
}

function* frameLines(end) {
  yield "";
  yield `${end.target.spec} on ${deviceOf(end)}`;
  for (const { case: each, verdict, outputs } of casesOf(end)) {
    yield `- ${each.title}: ${verdict.words}`;
    if (verdict.tone !== "bad") continue;
    for (const [name, first] of each.inputs.first) yield `    given ${name}: ${first}`;
    for (const output of outputs.filter(({ got }) => got)) {
      for (const line of elementLines(each, output)) yield `    ${line}`;
    }
  }
  if (troubleOf(end)) yield `- ${troubleOf(end).words}`;
}

/** Markdown. No line within the fence can end it, since none starts with words that came from outside. */
export function pasteText(headline, title, ends) {
  const lines = [`Test: ${title}`, `Browser: ${navigator.userAgent}`, ...ends.flatMap((end) => [...frameLines(end)])];
  const fenced = lines.map((line) => line.replace(/\s*[\r\n]\s*/g, " "));
  return [`**${headline}**`, "", "```", ...fenced, "```"].join("\n");
}

function toBase64(blob) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.indexOf(",") + 1));
    reader.readAsDataURL(blob);
  });
}

/** As reporter.py reads it. */
export async function resultsFile(ends) {
  const frames = [];
  for (const { target, cases, answers, facts, trouble } of ends.filter(({ cases }) => cases.length)) {
    const replies = await Promise.all(answers.map(({ message }) => toBase64(message)));
    frames.push({ spec: target.spec, positions: cases.map(({ position }) => position), replies, facts, trouble });
  }
  const { userAgent: agent } = navigator;
  return new Blob([JSON.stringify({ opfarm_probe: 1, made: new Date(), agent, cases: plan.kept, frames })]);
}
