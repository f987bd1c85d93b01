// Starting a session, from the login page or in place of another.
import { address, view } from "../view.js";
import { Refusal, request } from "./api.js";

/** Takes a token, an invite or the code of a link. */
export async function openSession(pasted) {
  // Mail and chat wrap long lines, and people paste the quotes along.
  const credential = pasted.replace(/[\s'"`]/g, "");
  if (!/^opfarm-(token|invite|link)-[\w-]+$/.test(credential)) {
    throw new Refusal("a token starts with opfarm-token-, and an invite with opfarm-invite-.");
  }
  await request("POST", "/site/session", { credential });
}

/** Gives the code of the link that led here, if any, and keeps it out of the history. */
export function takeLinkCode() {
  const code = view().get("login");
  if (code || location.search) history.replaceState(history.state, "", `/${address({ login: "" }, view())}`);
  return code;
}
