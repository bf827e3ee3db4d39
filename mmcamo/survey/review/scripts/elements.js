// Small helpers for the page's elements. Names and species come from users, so they only ever go in as text.

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

let messageTimer;

function say(text) {
  byId("message").textContent = text;
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (byId("message").textContent = ""), 2000 + 60 * text.length);
}

// These two leave alone what has not changed, so that a click on it is not lost.

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function setChildren(parent, children) {
  const unchanged =
    parent.children.length === children.length && children.every((child, at) => parent.children[at] === child);
  if (!unchanged) parent.replaceChildren(...children);
}
