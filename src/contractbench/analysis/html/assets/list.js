// A long list with filters, drawn a page at a time.

/** A view for `follow`. Each name is a field of the items. `onfilter` gets the matching items before they are drawn. */
function listView(items, names, { page, draw, caption, onfilter }) {
  const list = byId("list");
  const section = list.closest("section");
  const showFilters = offerFilters(items, names);
  let matching;
  let applied;

  function show(length) {
    const chosen = names.map((name) => address().getAll(name));
    if (JSON.stringify(chosen) !== applied) {
      applied = JSON.stringify(chosen);
      const reading = scrollY > 0 && section.getBoundingClientRect().top < innerHeight / 2;
      matching = items.filter(passing(...names));
      showFilters();
      onfilter?.(matching, chosen.flat().length > 0);
      list.replaceChildren();
      listUpTo(length ?? page);
      // What is above the list has changed its height, which would carry the list out of sight.
      if (reading) section.scrollIntoView();
    } else if (length) {
      listUpTo(length);
    }
  }

  function listUpTo(length) {
    while (list.children.length > length) list.lastChild.remove();
    const added = matching.slice(list.children.length, length).map(draw);
    list.append(...added);
    byId("more").hidden = list.children.length === matching.length;
    byId("listed").textContent = caption(list.children.length, matching.length);
    return added;
  }

  byId("more").onclick = () => {
    const [first] = listUpTo(list.children.length + 4 * page);
    (first.querySelector("a") ?? first).focus();
  };
  return { show, save: () => Math.max(page, list.children.length) };
}
