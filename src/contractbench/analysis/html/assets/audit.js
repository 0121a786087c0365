// An audit's findings, a page at a time.

const PAGE = 50;
const { findings } = index;

function findingCard({ file, place, subject, blame, circumstances, value, ...rest }) {
  const card = violationCard(rest, [subject, rest.cause, blame && `blame: ${blame}`], circumstances, value && loneValue(value));
  card.prepend(make("h3", visible(`${file}, ${place}`)));
  card.tabIndex = -1;
  return card;
}

function loneValue([head, hidden, tail]) {
  const length = [...head, ...tail].length + hidden;
  return make(
    "div.sides",
    make("div.quiet", "Value", make("small", `${number(length)} chars`)),
    make("code", exact(head), hidden > 0 && make("span.skipped", `${number(hidden)} hidden`), exact(tail)),
  );
}

const caption = (shown, total) => (total ? `Showing ${number(shown)} of ${number(total)}.` : "No finding matches these filters.");
if (findings.length) follow(listView(findings, ["label", "cause", "blame", "file"], { page: PAGE, draw: findingCard, caption }), mainView);
