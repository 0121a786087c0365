// The scripts are joined into one module. Nothing in them parses a string as HTML.

const byId = (id) => document.getElementById(id);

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
function visible(text, pattern = /[^\P{Cc}\n\t]|\p{Cf}/gu) {
  const names = { "\n": "\\n", "\r": "\\r", "\t": "\\t", " ": "␣" };
  return text.replace(pattern, (found) => names[found] ?? `\\u{${found.codePointAt(0).toString(16)}}`);
}

const seconds = (time) => `${Number(time.toFixed(2))} s`;
const number = (value) => value.toLocaleString("en");

const index = JSON.parse(byId("index").textContent);
const episodes = index.episodes.map(([group, task, run, reward, label, cause, summary], id) => ({
  id, group, task, run, reward, label, cause, summary, agent: index.groups[group].name,
}));

function outcomeOf({ reward }) {
  return reward === null ? "error" : reward === 1 ? "pass" : reward > 0 ? "partial" : "fail";
}

function rewardOf({ reward }) {
  return reward === null ? "–" : (reward === 1 ? 1 : Math.min(reward, 0.99)).toFixed(2);
}

function badge(kind, label) {
  return make(`span.badge.${kind}`, { title: index.meanings[label] ?? "" }, visible(label));
}
