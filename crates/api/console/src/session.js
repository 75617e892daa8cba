// Who is signed in. A token lasts as long as the tab, and a password is never stored.

import {Api, Refusal, call} from "./api.js";

const KEY = `baryon session ${location.pathname}`;

/** @typedef {"keystone" | "http_basic" | "noauth"} Strategy */
/** @typedef {{who: string, headers: import("./api.js").Credentials}} Session */

/** The API's own challenge says how to sign in. @returns {Promise<Strategy>} */
export async function findStrategy() {
  try {
    await new Api({}).get("");
    return "noauth";
  } catch (error) {
    if (!(error instanceof Refusal) || error.status !== 401) throw error;
    return error.challenge.startsWith("Keystone") ? "keystone" : "http_basic";
  }
}

/** @param {Record<string, string>} form @returns {Promise<Session>} */
export async function withBasic({user, password}) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  return checked({who: user, headers: {authorization: `Basic ${btoa(String.fromCharCode(...bytes))}`}});
}

/** @param {Record<string, string>} form @returns {Promise<Session>} */
export async function withKeystone(form) {
  const {token} = await call(new URL("token", import.meta.url), {method: "POST", body: JSON.stringify(form)});
  return withToken({token}, `${form.user} · ${form.project}`);
}

/** @param {Record<string, string>} form @returns {Promise<Session>} */
export async function withToken({token}, who = "Token") {
  if (!/^[!-~]+$/.test(token.trim())) throw new Error("A token is one word of ASCII characters.");
  const session = await checked({who, headers: {"x-auth-token": token.trim()}});
  sessionStorage.setItem(KEY, JSON.stringify(session));
  return session;
}

/** @returns {Session | null} */
export function remembered() {
  return JSON.parse(sessionStorage.getItem(KEY) ?? "null");
}

export function forget() {
  sessionStorage.removeItem(KEY);
}

/** @param {Session} session */
async function checked(session) {
  await new Api(session.headers).get("");
  return session;
}
