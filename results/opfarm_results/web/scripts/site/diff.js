// What changed between two runs.
import { statusWord } from "../cell.js";
import { counted, grouped, h, listing, put } from "../dom.js";
import { change, view } from "../view.js";
import { cause, get } from "./api.js";
import { changed, link, pageTitle, stateWord } from "./parts.js";

const KINDS = { regression: "regressed", fix: "fixed", change: "changed status", drift: "drifted" };

/** Fills in a side that is not given with its neighbour, so that the older run is first. `ids` are newest first. */
function pairFor(ids, old, now) {
  if (old && now) return { old, new: now };
  const given = old ?? now ?? ids[0];
  const place = ids.indexOf(given);
  const [newer, older] = [ids[place - 1], ids[place + 1]];
  const givenIsOld = old ? newer : !older;
  return givenIsOld ? { old: given, new: newer } : { old: older, new: given };
}

export async function diffPage(main, { signal }) {
  const runs = await get("/api/v1/runs", {}, signal);
  const ids = runs.map((run) => run.id);
  const chosen = pairFor(ids, view().get("old"), view().get("new"));
  const enough = Boolean(chosen.old && chosen.new);
  const picker = (side, label) => {
    const option = (run) =>
      h("option", { value: run.id, selected: run.id === chosen[side] }, run.id, run.label && ` ${run.label}`);
    const onchange = ({ target }) => change({ ...chosen, [side]: target.value });
    return h("label.field", label, h("select", { onchange }, runs.map(option)));
  };
  const body = h("section");
  put(
    main,
    pageTitle("Compare runs", "Both are judged by the profile of the second."),
    enough && h("section.pair", picker("old", "From"), picker("new", "To")),
    ids.includes(chosen.old) &&
      ids.indexOf(chosen.old) < ids.indexOf(chosen.new) &&
      h("p.note", "This goes back in time, so a regression shows as a fix."),
    body,
  );
  if (!enough) return put(body, h("p.empty", "It takes two runs to compare."));
  await get("/site/diff", chosen, signal).then(
    (found) => put(body, differences(found)),
    (error) => put(body, h("p.empty", cause(error))),
  );
}

function differences(found) {
  const moved = (pair) => pair.total || Object.keys(pair.dimensions).length;
  const same = found.pairs.filter((pair) => !moved(pair));
  const sum = (pairs, key) => pairs.reduce((total, pair) => total + pair[key], 0);
  const unmeasured = sum(found.pairs, "unmeasured");
  const inconclusive = sum(found.pairs, "inconclusive");
  const unsupported = sum(found.pairs, "unsupported");
  const notes = [
    !found.whole && "The comparison is incomplete, so a regression may have gone unseen.",
    same.length > 0 &&
      `No change on ${counted(same.length, "target")}, in ${counted(sum(same, "compared"), "result")}.`,
    unmeasured > 0 &&
      `Not compared, since one side is missing or in error: ${counted(unmeasured, "result")}.`,
    inconclusive > 0 &&
      `Inconclusive in the second, so that a regression would not show: ${counted(inconclusive, "result")}.`,
    unsupported > 0 &&
      `Unsupported in the second, and so no longer measured: ${counted(unsupported, "result")}.`,
    found.pairs.some((pair) => pair.unrelated) &&
      "The second is another backend on another worker, so the first's target was not measured again.",
    found.absent_old.length > 0 && `Absent from the first: ${found.absent_old.join(", ")}.`,
    found.absent.length > 0 && `Absent from the second: ${found.absent.join(", ")}.`,
    found.only_old.length > 0 && `Only in the first: ${found.only_old.join(", ")}.`,
    found.only_new.length > 0 && `Only in the second: ${found.only_new.join(", ")}.`,
    found.cases_only_old > 0 && `Only in the first: ${counted(found.cases_only_old, "case")}.`,
    found.cases_only_new > 0 && `Only in the second: ${counted(found.cases_only_new, "case")}.`,
  ];
  const total = (kind) => {
    const count = found.pairs.reduce((all, pair) => all + (pair.counts[kind] ?? 0), 0);
    return `${grouped(count)} ${KINDS[kind]}`;
  };
  const regressions = (pair) => pair.counts.regression ?? 0;
  const pairs = found.pairs.filter(moved).sort((a, b) => regressions(b) - regressions(a));
  return [
    h("h2", Object.keys(KINDS).map(total).join(", ")),
    h(
      "ul.note",
      notes.map((note) => note && h("li", note)),
    ),
    pairs.map((pair, place) =>
      pairChanges(pair, found.new, place === 0 && (regressions(pair) > 0 || pairs.length < 6)),
    ),
  ];
}

function pairChanges(pair, run, open) {
  const side = ([status, ulp]) => [statusWord(status), ulp !== null && ` ${grouped(ulp)} ULP`];
  const line = (each) => [
    link({ page: "run", run, target: pair.target, ...each.cell }, each.cell.case),
    each.kind,
    side(each.old),
    [side(each.new), each.worse && h("div.note", each.worse)],
  ];
  return h(
    "details.changes",
    { open },
    h(
      "summary",
      h("b", pair.old === pair.new ? pair.new : `${pair.old} → ${pair.new}`),
      Object.entries(pair.counts).map(([kind, count]) => [
        " ",
        stateWord(kind, `${kind}: ${grouped(count)}`),
      ]),
    ),
    h(
      "div.note",
      Object.entries(pair.dimensions).map(([key, values]) => changed([key, ...values])),
    ),
    pair.total > 0 && listing(["Case", "Kind", "Before", "After"], pair.changes.map(line)),
    pair.total > pair.changes.length &&
      h("p.note", "These are the first. ", h("code", "opfarm diff --json"), " has all."),
  );
}
