// One device of one worker: its facts, and its scores across runs.
import { factList, h, listing } from "../dom.js";
import { shareBar } from "../overview.js";
import { view } from "../view.js";
import { get, getJudged } from "./api.js";
import { follow, refresh, untilRunsChange } from "./fresh.js";
import { pageTitle, runLink, when } from "./parts.js";
import { quarantineOf, standingNote, standingWords } from "./workers.js";

export function farmDevicePage(main, { signal }) {
  const which = { worker: view().get("worker") ?? "", device: view().get("device") ?? "" };
  const scores = untilRunsChange(() => getJudged("/site/scores", which, signal), signal);
  const ask = () => Promise.all([get("/site/device", which, signal), scores()]);
  const draw = ([device, scored]) => {
    const [own, kernels] = [scored.filter(({ kernel }) => !kernel), scored.filter(({ kernel }) => kernel)];
    refresh(
      main,
      pageTitle(device.title, standingWords(device.standing)),
      standingNote(device.standing),
      device.quarantined.map(quarantineOf),
      h(
        "section.own",
        h("h2", "Latest runs"),
        own.length ? pastScores(own) : h("p.empty", "It has not been in a run yet."),
      ),
      kernels.length > 0 &&
        h(
          "section.kernels",
          h("h2", "Users' kernels on it"),
          h("p.note", "A failure here may be the kernel's, and not the device's."),
          pastScores(kernels),
        ),
      h("section.columns", h("h2", "Dimensions"), factList(device.dimensions)),
      h("section.specs", h("h2", "Targets"), listing(["Spec", "Its own dimensions"], device.targets)),
    );
  };
  follow(ask, draw, signal);
}

function pastScores(scored) {
  const line = ({ run, target, spec, kernel, pool, score }) => [
    runLink(run, { of: target }),
    [spec, kernel && [" ", h("code", kernel)], pool && h("div.note", pool)],
    [h("span.progress", shareBar(score.shares), score.fraction), h(`small.${score.tone}`, score.breakdown)],
    when(run.created),
  ];
  return listing(["Run", "Target", "Cases passed", "Started"], scored.map(line));
}
