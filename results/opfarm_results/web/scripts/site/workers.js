// The farm's workers, the way to add one, and the page of each device.
import { copyable, counted, factList, h, listing, put } from "../dom.js";
import { shareBar } from "../overview.js";
import { view } from "../view.js";
import { call, get } from "./api.js";
import { actionButton, follow, link, pageTitle, runLink, stateWord, when } from "./parts.js";

const deviceName = (target) => target.device_name || target.device || "CPU";

export async function workersPage(main, { visitor, signal }) {
  const operator = visitor.role === "operator";
  const [invitation, list] = [h("div"), h("section")];
  const invite = async () => put(invitation, invitationOf(await call("POST", "/site/invites")));
  const add = operator && actionButton("Add a machine", invite, "button.primary");
  put(main, pageTitle("Workers", "Each device links to its own page.", add), invitation, list);
  const draw = (workers) => {
    const cards = h(
      "ul.workers",
      workers.map((worker) => workerCard(worker, operator)),
    );
    put(list, workers.length ? cards : h("p.empty", "No machine has joined yet."));
  };
  // Heartbeats would otherwise redraw the page every few seconds.
  const calm = (worker) => ({ ...worker, last_contact: worker.state === "offline" && worker.last_contact });
  await follow(async () => (await get("/api/v1/workers", {}, signal)).map(calm), draw, signal);
}

function invitationOf({ expires, sh, powershell, loopback }) {
  return h(
    "section.invitation",
    { role: "status" },
    h(
      "p",
      "Paste one of these on a machine with Python 3.11 or later. It is good for one machine, until ",
      when(expires),
      ".",
    ),
    loopback &&
      h(
        "p.mixed",
        "It works only on the farm's own machine. ",
        h("code", "opfarm serve --listen"),
        " lets others in.",
      ),
    h("figure", h("figcaption", "Linux and macOS"), copyable(sh)),
    h("figure", h("figcaption", "Windows PowerShell"), copyable(powershell)),
  );
}

function workerCard(worker, operator) {
  const { os, os_version: version, arch, cpu } = worker.dimensions;
  const verb = worker.drained ? "resume" : "drain";
  const order = () => call("POST", `/api/v1/workers/${encodeURIComponent(worker.id)}/${verb}`);
  const device = ([key, targets]) => [
    link({ page: "device", worker: worker.id, device: key }, deviceName(targets[0])),
    targets.map((target) => target.spec).join(", "),
  ];
  return h(
    "li",
    h(
      "header",
      h("h2", worker.name),
      stateWord(worker.state, worker.jobs ? `${worker.state}, ${counted(worker.jobs, "job")}` : worker.state),
      operator && actionButton(verb === "drain" ? "Drain" : "Resume", order, "button.quiet"),
    ),
    h("p.note", [os, version, arch, cpu].filter(Boolean).join(" · ")),
    worker.state === "offline" && h("p.note", "Last contact: ", when(worker.last_contact)),
    worker.state === "offline" && worker.drained && h("p.note", "It is drained, so no run expects it."),
    worker.lost.length > 0 && h("p.bad", `It no longer finds ${worker.lost.join(", ")}.`),
    factList([...Map.groupBy(worker.targets, (target) => target.device)].map(device)),
    worker.quarantined.map(quarantineOf),
  );
}

const quarantineOf = ({ spec, reason }) =>
  h("div", h("p", stateWord("quarantined"), ` ${spec}`), h("pre", reason));

export async function devicePage(main, { signal }) {
  const [id, device] = [view().get("worker"), view().get("device") ?? ""];
  const [workers, scored] = await Promise.all([
    get("/api/v1/workers", {}, signal),
    get("/site/device", { worker: id, device }, signal),
  ]);
  const worker = workers.find((each) => each.id === id);
  const targets = worker?.targets.filter((target) => target.device === device) ?? [];
  if (!targets.length)
    return put(main, pageTitle("Device"), h("section", h("p.empty", "The farm has no such device.")));

  const isShared = ([key, value]) => targets.every((target) => target.dimensions[key] === value);
  const own = ({ spec, dimensions }) => [
    spec,
    Object.entries(dimensions)
      .filter((fact) => !isShared(fact))
      .map((fact) => fact.join("="))
      .join(", "),
  ];
  const line = ({ run, spec, score }) => [
    runLink(run, { on: [`worker=${worker.name}`, `spec=${spec}`] }),
    spec,
    [h("span.progress", shareBar(score.shares), score.fraction), h(`small.${score.tone}`, score.breakdown)],
    when(run.created),
  ];
  const runs = listing(["Run", "Target", "Cases passed", "Started"], scored.map(line));
  put(
    main,
    pageTitle(`${worker.name}: ${deviceName(targets[0])}`, [
      stateWord(worker.state),
      " ",
      targets.map((target) => target.spec).join(", "),
    ]),
    worker.quarantined
      .filter((each) => targets.some((target) => target.id === each.target))
      .map(quarantineOf),
    h(
      "section.columns",
      h("h2", "Dimensions"),
      factList(Object.entries(targets[0].dimensions).filter(isShared)),
    ),
    targets.length > 1 &&
      h("section", h("h2", "Targets"), listing(["Spec", "Its own dimensions"], targets.map(own))),
    h(
      "section",
      h("h2", "Latest runs"),
      scored.length ? runs : h("p.empty", "It has not been in a run yet."),
    ),
  );
}
