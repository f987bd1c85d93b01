// What changed between two runs.
import { statusWord } from "../cell.js";
import { grouped, h, listing, put, textList } from "../dom.js";
import { change, view } from "../view.js";
import { cause, get } from "./api.js";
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
