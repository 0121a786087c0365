// A menu for each field of a list's items. Any number of values may be ticked, and the address holds them.

const SEARCH_FROM = 13;

/** Orders the numbers in a text by size: 256 before 1024, and =0.25 before =0.5. */
function inOrder(one, other) {
  const [ours, theirs] = [one, other].map((text) => text.split(/((?<=[=:])\d+(?:\.\d+)?(?:e[-+]?\d+)?|\d+)/));
  for (let at = 0; at < Math.min(ours.length, theirs.length); at++) {
    const order = at % 2 ? ours[at] - theirs[at] : ours[at].localeCompare(theirs[at], "en");
    if (order) return order;
  }
  return ours.length - theirs.length;
}

/** A test of whether an item passes the filters with these names. */
function passing(...names) {
  const wanted = names.map((name) => [name, new Set(address().getAll(name))]).filter(([, values]) => values.size);
  return (item) => wanted.every(([name, values]) => item[name] && values.has(visible(item[name])));
}

/** Make the menus. Returns the function that sets them from the address. */
function offerFilters(items, names) {
  const menus = names.map((name) => filterMenu(name, new Set(items.map((item) => item[name]))));
  byId("filters").append(...menus.map(({ menu }) => menu));
  const closeOthers = ({ target }) => menus.forEach(({ menu }) => menu.contains(target) || (menu.open = false));
  addEventListener("pointerdown", closeOthers);
  addEventListener("keyup", closeOthers);

  function remove(changes) {
    go(changes);
    (byId("chosen").querySelector("button") ?? byId("filters").querySelector(":not([hidden]) > summary"))?.focus();
  }

  function chip(name, value, values) {
    const onclick = () => remove({ [name]: values.filter((each) => each !== value) });
    return make("button.chip", { title: "Remove this filter", onclick }, make("span.quiet", name), ` ${visible(value)} ✕`);
  }

  const clear = make("button.link", { onclick: () => remove(Object.fromEntries(names.map((name) => [name, []]))) }, "Clear");
  return () => {
    for (const { tick } of menus) tick();
    const chips = names.flatMap((name) => address().getAll(name).map((value, _, values) => chip(name, value, values)));
    byId("chosen").replaceChildren(...chips, clear);
    byId("chosen").hidden = !chips.length;
  };
}

function filterMenu(name, found) {
  const values = [...found].filter(Boolean).map((value) => visible(value)).sort(inOrder);
  // All that is ticked while the menu stays open makes one step of the history.
  let step;

  function choose({ target: { value, checked } }) {
    const others = address().getAll(name).filter((each) => each !== value);
    go({ [name]: checked ? [...others, value] : others }, { replace: step === entry });
    step = entry;
  }

  function narrow({ target }) {
    for (const box of boxes) box.parentElement.hidden = !box.value.toLowerCase().includes(target.value.toLowerCase());
  }

  function closeOnEscape({ key }) {
    if (key !== "Escape") return;
    menu.open = false;
    summary.focus();
  }

  function tick() {
    const chosen = new Set(address().getAll(name));
    for (const box of boxes) box.checked = chosen.has(box.value);
    count.textContent = chosen.size || "All";
  }

  const boxes = values.map((value) => make("input", { type: "checkbox", autocomplete: "off", value, onchange: choose }));
  const count = make("span");
  const summary = make("summary", { onclick: () => (step = undefined) }, make("span.quiet", name), " ", count);
  const search = make("input", { type: "search", placeholder: "Find", ariaLabel: `Find a ${name}`, oninput: narrow });
  const menu = make(
    "details.filter",
    { id: `${name}-filter`, hidden: found.size < 2, onkeydown: closeOnEscape },
    summary,
    make("div", { role: "group", ariaLabel: name }, values.length >= SEARCH_FROM && search, boxes.map((box) => make("label", box, box.value))),
  );
  return { menu, tick };
}
