// What changed between two runs.
import { statusWord } from "../cell.js";
import { chooser, grouped, h, listing, textList } from "../dom.js";
import { change, view } from "../view.js";
import { cause, get, getJudged } from "./api.js";
import { follow, refresh, untilRunsChange } from "./fresh.js";
import { link, ownLine, pageTitle, stateWord } from "./parts.js";

/** Fills in a side that is not given with its neighbour, so that the older run is first. `ids` are newest first. */
function pairFor(ids, old, now) {
  if (old && now) return { old, new: now };
  const given = old ?? now ?? ids[0];
  const place = ids.indexOf(given);
  const [newer, older] = [ids[place - 1], ids[place + 1]];
  const givenIsOld = old ? newer : !older;
  return givenIsOld ? { old: given, new: newer } : { old: older, new: given };
}

export function diffPage(main, { signal, restoreFocus }) {
  let chosen = {};
  async function ask() {
    const runs = await get("/api/v1/runs", {}, signal);
    // Once there are two, a newer run does not take the place of either.
    if (!(chosen.old && chosen.new)) {
      const ids = runs.map((run) => run.id);
      chosen = pairFor(ids, view().get("old"), view().get("new"));
    }
    if (!(chosen.old && chosen.new)) return { runs: [], problem: "It takes two runs to compare." };
    try {
      return { runs, found: await getJudged("/site/diff", chosen, signal) };
    } catch (error) {
      if (error.status !== 400) throw error;
      return { runs, problem: cause(error) };
    }
  }
  const picker = (runs, side, label) => {
    const option = (run) =>
      h("option", { value: run.id, selected: run.id === chosen[side] }, run.id, run.label && ` ${run.label}`);
    const choose = (id) => change({ ...chosen, [side]: id });
    return h("label.field", label, chooser(h("select", { name: side }, runs.map(option)), choose));
  };
  const draw = ({ runs, found, problem }) => {
    const [old, now] = [chosen.old, chosen.new].map((id) => runs.findIndex((run) => run.id === id));
    refresh(
      main,
      pageTitle("Compare runs", "Both are judged by the profile of the second."),
      runs.length > 0 && h("section.pair", picker(runs, "old", "From"), picker(runs, "new", "To")),
      old >= 0 && old < now && h("p.note", "This goes back in time, so a regression shows as a fix."),
      h("section", found ? differences(found) : h("p.empty", problem)),
    );
    // Choosing a run opens this page anew.
    restoreFocus?.(main);
    restoreFocus = null;
  };
  follow(untilRunsChange(ask, signal), draw, signal);
}

function differences({ run, tally, notes, pairs }) {
  const open = (pair, place) => place === 0 && (pair.counts.regression > 0 || pairs.length < 6);
  return [
    h("h2", tally),
    textList("ul.note", notes),
    pairs.map((pair, place) => pairChanges(pair, run, open(pair, place))),
  ];
}

function pairChanges(pair, run, open) {
  const side = ([status, ulp]) => [statusWord(status), ulp !== null && ` ${grouped(ulp)} ULP`];
  const line = ({ cell: [type, row, id], ...each }) => [
    link({ page: "run", run, target: pair.target, type, row, case: id }, each.node ?? id),
    each.kind,
    side(each.old),
    [side(each.new), each.worse && h("div.note", each.worse)],
  ];
  return h(
    "details.changes",
    { open },
    h(
      "summary",
      h("b", pair.title),
      Object.entries(pair.counts).map(([kind, count]) => [
        " ",
        stateWord(kind, `${kind}: ${grouped(count)}`),
      ]),
    ),
    h("div.note", pair.dimensions.map(ownLine)),
    h("div", pair.models.map(ownLine)),
    pair.changes.length > 0 && listing(["Case", "Kind", "Before", "After"], pair.changes.map(line)),
    pair.cut && h("p.note", "These are the first. ", h("code", "opfarm diff --json"), " has all."),
  );
}
