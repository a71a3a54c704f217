import { Failure, request, session, useToken } from "../lib/client.js";
import { h } from "../lib/dom.js";
import { checkbox, field, form } from "../parts/forms.js";
import { code, problem, setTitle } from "../parts/layout.js";

/** @param {FormData} values */
async function signIn(values) {
  const token = String(values.get("token"))
    .trim()
    .replace(/^Bearer\s+/i, "");
  if (!/^[!-~]+$/.test(token)) throw new Failure(400, "a token has only ASCII characters, and no spaces");
  await request("/v1/acl/self", { headers: { Authorization: `Bearer ${token}` } });
  useToken(token, values.has("lasting"));
}

export function signInPage() {
  setTitle("Sign in");
  return h(
    "div.card.sign-in",
    {},
    form(
      "sign in",
      signIn,
      h("h1", {}, "Sign in"),
      h("p.muted", {}, "This cluster needs a token. An operator makes one with ", code("weir acl create"), "."),
      session.token && problem(session.refusal),
      field("Token", h("input", { name: "token", type: "password", required: true, autofocus: true, autocomplete: "current-password" })),
      checkbox("lasting", "Stay signed in on this device"),
      h("button.button.primary", {}, "Sign in"),
    ),
  );
}
