// The farm's workers, and the way to add one.
import { copyable, factList, h, put } from "../dom.js";
import { actionButton } from "./alerts.js";
import { call, get } from "./api.js";
import { follow, refresh } from "./fresh.js";
import { link, loading, pageTitle, stateWord, when } from "./parts.js";

export function workersPage(main, { visitor, signal }) {
  const operator = visitor.role === "operator";
  const [invitation, list] = [h("div"), h("section", loading())];
  const invite = async () => put(invitation, invitationOf(await call("POST", "/site/invites")));
  const add = operator && actionButton("Add a machine", invite, "No invite was made.", "button.primary");
  put(main, pageTitle("Workers", "Each device links to its own page.", add), invitation, list);
  const draw = (workers) => {
    const cards = workers.map((worker) => workerCard(worker, operator));
    refresh(list, cards.length ? h("ul.workers", cards) : h("p.empty", "No machine has joined yet."));
  };
  follow(() => get("/site/workers", {}, signal), draw, signal);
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
  const [text, verb, failure] = worker.drained
    ? ["Resume", "resume", `${worker.name} is still drained.`]
    : ["Drain", "drain", `${worker.name} was not drained.`];
  const order = () => call("POST", `/api/v1/workers/${encodeURIComponent(worker.id)}/${verb}`);
  const device = ({ key, name, specs }) => [
    link({ page: "device", worker: worker.id, device: key }, name),
    specs,
  ];
  return h(
    "li",
    { "data-worker": worker.id },
    h(
      "header",
      h("h2", worker.name),
      standingWords(worker.standing),
      operator && actionButton(text, order, failure, "button.quiet"),
    ),
    h("p.note.machine", worker.machine),
    standingNote(worker.standing),
    worker.lost && h("p.bad", worker.lost),
    factList(worker.devices.map(device)),
    worker.quarantined.map(quarantineOf),
  );
}

export const standingWords = ({ states }) => states.map(([state, text]) => [stateWord(state, text), " "]);

export const standingNote = ({ note, last_contact: contact }) =>
  note && h("p.standing", contact && ["Last contact: ", when(contact), ". "], note);

export const quarantineOf = ({ spec, reason }) =>
  h("div.quarantine", h("p", stateWord("quarantined"), ` ${spec}`), h("pre", reason));
