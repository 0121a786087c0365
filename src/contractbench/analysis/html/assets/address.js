// What the page shows is in its address, after the #. So Back, Forward, reload and a copied link all work.

let views;
let entry;

function address() {
  return new URLSearchParams([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));
}

/** The address with other values for some names, as in `{ agent: ["a", "b"], task: [] }`. */
function addressWith(changes) {
  const next = address();
  for (const [name, values] of Object.entries(changes)) {
    next.delete(name);
    for (const value of values) next.append(name, value);
  }
  const fragment = String(next).replaceAll("%2F", "/");
  return location.href.split("#")[0] + (fragment && `#${fragment}`);
}

/** Go to a changed address, in a new entry of the history or in place of this one. */
function go(changes, { replace = false } = {}) {
  if (replace) {
    history.replaceState(history.state, "", addressWith(changes));
  } else {
    leave();
    history.pushState({ entry: (entry = newEntry()), pushed: true }, "", addressWith(changes));
  }
  for (const view of views) view.show();
}

/** Undo the `go` that led here. If a link did, there is nothing to go back to, so make these changes. */
function goBack(changes) {
  if (history.state.pushed) history.back();
  else go(changes, { replace: true });
}

/**
 * Keep the views in step with the address. A view's `show` draws what the address says. When the reader
 * returns to an entry, it gets what `save` gave as they left: what an address is too coarse for.
 */
function follow(...followers) {
  views = followers;
  history.scrollRestoration = "manual";
  addEventListener("pagehide", leave);
  addEventListener("popstate", () => {
    leave();
    arrive();
  });
  arrive();
}

const newEntry = () => Math.random().toString(36).slice(2);

function leave() {
  keep("sessionStorage", entry, views.map((view) => view.save()));
}

function arrive() {
  if (!history.state?.entry) history.replaceState({ entry: newEntry() }, "");
  ({ entry } = history.state);
  const saved = kept("sessionStorage", entry);
  views.forEach((view, position) => view.show(saved?.[position]));
}
