// The scripts are joined into one module. Nothing in them parses a string as HTML.

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

/** An element such as `make("p.note", { title }, "text", child)`. Strings become text nodes. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

/** Spell out what would be invisible, or would reorder the text around it. */
function visible(text, pattern = /[^\P{Cc}\n\t]|[\p{Cf}\p{Cs}]/gu) {
  const names = { "\n": "\\n", "\r": "\\r", "\t": "\\t", " ": "␣" };
  return text.replace(pattern, (found) => names[found] ?? `\\u{${found.codePointAt(0).toString(16)}}`);
}

/** A frame for what may be too wide. It takes the focus, so that the keyboard can scroll it. */
const scrolling = (ariaLabel, ...contents) => make("div.scroll", { tabIndex: 0, role: "group", ariaLabel }, ...contents);

function jumpTo(element) {
  element.scrollIntoView();
  element.focus({ preventScroll: true });
}

/** A browser may refuse its storage to a file, or have no room. The page then only forgets sooner. */
const unstored = new Map();

function keep(storage, name, value) {
  try {
    window[storage].setItem(`contractbench ${name}`, JSON.stringify(value));
  } catch {
    unstored.set(name, value);
  }
}

function kept(storage, name) {
  try {
    return unstored.get(name) ?? JSON.parse(window[storage].getItem(`contractbench ${name}`));
  } catch {
    return null;
  }
}

const seconds = (time) => `${Number(time.toFixed(2))}\u00a0s`;
const number = (value) => value.toLocaleString("en");

const index = JSON.parse(byId("index").textContent);

function badge(kind, label) {
  return make(`span.badge.${kind}`, { title: index.meanings[label] ?? "" }, visible(label));
}
