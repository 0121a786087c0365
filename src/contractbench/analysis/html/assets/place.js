// The reader's place in a part of the page: what is unfolded, how far it is scrolled, and what has the focus.

// Checkboxes come first, since one may draw the others again.
const TOGGLES = ["input[type=checkbox]", "details", "button[aria-expanded]"];
const FOCUSABLE = "a, button, input, summary, [tabindex]";
const isOn = (toggle) => toggle.checked ?? toggle.open ?? toggle.ariaExpanded === "true";

function placeIn(root, scroller = root) {
  return {
    on: TOGGLES.map((kind) => all(kind, root).flatMap((toggle, position) => (isOn(toggle) ? [position] : []))),
    across: all(".scroll", root).map((each) => each.scrollLeft),
    down: scroller.scrollTop,
    focus: all(FOCUSABLE, root).indexOf(document.activeElement),
  };
}

function returnTo({ on, across, down, focus }, root, scroller = root) {
  TOGGLES.forEach((kind, number) =>
    all(kind, root).forEach((toggle, position) => {
      if (isOn(toggle) !== on[number].includes(position)) (toggle.querySelector("summary") ?? toggle).click();
    }),
  );
  all(".scroll", root).forEach((each, position) => (each.scrollLeft = across[position] ?? 0));
  all(FOCUSABLE, root)[focus]?.focus({ preventScroll: true });
  scroller.scrollTop = down;
}

const main = document.querySelector("main");
const mainView = {
  save: () => placeIn(main, document.documentElement),
  show: (place) => place && returnTo(place, main, document.documentElement),
};
