// A long list with filters, drawn a page at a time.

/** Each name is a field of the items and the id of a select. `onfilter` gets the matching items before they are drawn. */
function browse(items, names, { page, draw, caption, onfilter }) {
  const list = byId("list");
  const selects = names.map(byId);
  let matching;

  function applyFilters() {
    const filtered = selects.some((select) => select.selectedIndex > 0);
    matching = items.filter((item) => names.every((name) => passes(name, item[name])));
    byId("clear").hidden = !filtered;
    onfilter?.(matching, filtered);
    list.replaceChildren();
    listMore(page);
  }

  function listMore(count) {
    const added = matching.slice(list.children.length, list.children.length + count).map(draw);
    list.append(...added);
    byId("more").hidden = list.children.length === matching.length;
    byId("listed").textContent = caption(list.children.length, matching.length);
    return added;
  }

  for (const select of selects) {
    const values = [...new Set(items.map((item) => item[select.id]))].filter(Boolean).sort();
    for (const value of values) select.append(new Option(visible(value), value));
    select.onchange = applyFilters;
  }
  byId("clear").onclick = () => {
    for (const select of selects) select.selectedIndex = 0;
    selects[0].focus();
    applyFilters();
  };
  byId("more").onclick = () => {
    const [first] = listMore(4 * page);
    (first.querySelector("button") ?? first).focus();
  };
  applyFilters();
}

function passes(name, value) {
  const select = byId(name);
  return select.selectedIndex === 0 || select.value === value;
}
