// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

/** @import { Child } from "./types.js" */

/**
 * @param {string} selector A tag and its classes, such as "p.note".
 * @param {Record<string, string | number | false | undefined>} attributes
 * @param {Child[]} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) setAttribute(element, name, String(value));
  }
  append(element, children);
  return element;
}

/** @type {(element: HTMLElement, name: string, value: string) => void} */
function setAttribute(element, name, value) {
  // The content security policy allows styles only through the object model.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** @type {(parent: Element, child: Child) => void} */
function append(parent, child) {
  if (Array.isArray(child)) child.forEach((each) => append(parent, each));
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) parent.append(String(child));
}

/**
 * Gives `old` the children of `fresh`, touching only what differs, so that focus, scrolling and
 * selected text survive a live update.
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  before.slice(after.length).forEach((node) => node.remove());
  after.forEach((wanted, index) => {
    const present = before[index];
    if (!present) {
      old.appendChild(wanted);
    } else if (present.isEqualNode(wanted)) {
      return;
    } else if (present instanceof HTMLElement && wanted instanceof HTMLElement && present.tagName === wanted.tagName) {
      copyAttributes(present, wanted);
      morph(present, wanted);
    } else {
      present.replaceWith(wanted);
    }
  });
}

/** @type {(to: HTMLElement, from: HTMLElement) => void} */
function copyAttributes(to, from) {
  for (const name of to.getAttributeNames()) {
    if (!from.hasAttribute(name)) to.removeAttribute(name);
  }
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) !== value) setAttribute(to, name, value);
  }
  if (to instanceof HTMLOptionElement) to.selected = to.defaultSelected;
}
