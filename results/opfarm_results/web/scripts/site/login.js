// What a browser without a session gets: it takes a pasted token or invite, or the code of a link.
import { h, put } from "../dom.js";
import { cause, reenter, request } from "./api.js";
import { openSession, takeLinkCode } from "./session.js";

const problem = h("p.problem", { role: "alert" });
const field = h("input", { type: "password", autocomplete: "off", required: true, autofocus: true });

const logIn = (pasted) => openSession(pasted).then(reenter, (error) => put(problem, cause(error)));

function followLink() {
  const code = takeLinkCode();
  if (code) logIn(code);
  return code;
}

const submit = (event) => {
  event.preventDefault();
  logIn(field.value);
};
put(
  document.querySelector("main"),
  h(
    "form.login",
    { onsubmit: submit },
    h("h1", "Log in"),
    h("label.field", "Token or invite", field),
    problem,
    h("button.primary", "Log in"),
    h(
      "p.note",
      ["Where opfarm is logged in, ", h("code", "opfarm open"), " prints a link that logs you in. "],
      ["Otherwise, ask an operator for ", h("code", "opfarm invite --role viewer"), "."],
    ),
  ),
);
addEventListener("hashchange", followLink);
// A link from another site arrives without the cookie, which may well be there, so the farm is asked again.
request("GET", "/site/visitor").then(reenter, (error) => {
  if (!followLink() && error.hadCredential) put(problem, "You were logged out. ", cause(error));
});
