// The form that asks for a password or a token.

import {messageOf} from "./api.js";
import {button, h} from "./dom.js";
import {brand, field} from "./parts/widgets.js";
import {withBasic, withKeystone, withToken} from "./session.js";

/** @typedef {import("./session.js").Session} Session */

/** @param {string} label @param {string} name @param {import("./dom.js").Attributes} more */
const input = (label, name, more = {}) => field(label, h("input", {name, required: true, ...more}));
const user = () => input("User", "user", {autocomplete: "username", autocapitalize: "none"});
const password = () => input("Password", "password", {type: "password", autocomplete: "current-password"});

const WAYS = {
  http_basic: {submit: withBasic, fields: () => [user(), password()]},
  keystone: {
    submit: withKeystone,
    fields: () => [
      user(),
      password(),
      input("Project", "project"),
      h(
        "div",
        "pair",
        input("User's domain", "user_domain", {value: "Default"}),
        input("Project's domain", "project_domain", {value: "Default"}),
      ),
    ],
  },
  token: {
    submit: withToken,
    fields: () => [
      input("Token", "token", {type: "password", autocomplete: "off"}),
      h("p", "quiet", "Get one with ", h("code", {}, "openstack token issue"), "."),
    ],
  },
};

/**
 * Takes over the page until somebody has signed in.
 * @param {keyof WAYS} way @param {string} notice @param {boolean} takesPasswords @returns {Promise<Session>}
 */
export function askToSignIn(way, notice, takesPasswords) {
  return new Promise((resolve) => {
    const problem = h("p", {class: "problem", role: "alert"}, notice);
    const other = (/** @type {keyof WAYS} */ next, /** @type {string} */ text) =>
      button("plain", () => resolve(askToSignIn(next, "", takesPasswords)), text);
    const form = h(
      "form",
      "panel",
      h("h1", {}, "Sign in"),
      WAYS[way].fields(),
      problem,
      h("button", "primary", "Sign in"),
      way === "keystone" && other("token", "Use a token instead"),
      way === "token" && takesPasswords && other("keystone", "Use a password instead"),
    );
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      problem.textContent = "";
      const values = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
      WAYS[way].submit(Object.fromEntries(values)).then(resolve, (error) => {
        problem.textContent = messageOf(error);
      });
    });
    document.title = "Sign in · Baryon";
    document.body.replaceChildren(h("main", "sign-in", brand(), form));
    form.querySelector("input")?.focus();
  });
}
