// Builds elements. Text only ever becomes a text node or an attribute's value, so a name cannot become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */
/** @typedef {(Child | Child[])[]} Children */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes A string is the class.
 * @param {Children} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes
 * @param {Children} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Attributes | string} attributes @param {() => void} act @param {Children} children */
export function button(attributes, act, ...children) {
  const element = h("button", attributes, ...children);
  element.type = "button";
  element.addEventListener("click", act);
  return element;
}

/**
 * Replaces what an element holds, unless it would be the same. The focus stays on the same link or button.
 * @param {Element} parent @param {Children} children
 */
export function show(parent, ...children) {
  const fresh = [...h("div", {}, ...children).childNodes];
  const old = parent.childNodes;
  if (fresh.length === old.length && fresh.every((node, i) => node.isEqualNode(old[i]))) return;
  keepingFocus(parent, () => parent.replaceChildren(...fresh));
}

/** @param {Element} parent @param {() => void} change */
export function keepingFocus(parent, change) {
  const focused = document.activeElement;
  if (!focused || !parent.contains(focused)) return change();
  const key = (/** @type {Element} */ it) => it.getAttribute("href") ?? it.getAttribute("name");
  const alike = () => all(parent, "a, button").filter((it) => key(it) === key(focused));
  const place = alike().findIndex((it) => it === focused);
  change();
  (alike()[place] ?? alike()[0])?.focus({preventScroll: true});
}

/** @param {Element} parent @param {string} selector */
export function all(parent, selector) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
}

/**
 * @template {Element} E
 * @param {E} element @param {Attributes | string} attributes @param {Children} children
 */
function fill(element, attributes, children) {
  const named = typeof attributes === "string" ? {class: attributes} : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (value === true) element.setAttribute(name, "");
    else if (value || value === 0) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}
