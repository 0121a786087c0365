// The leaderboards under the filters, their heat maps, and the list of episodes.

const PAGE = 25;
const boards = all(".board");
const differIn = (name) => episodes.some((each) => each[name] !== episodes[0][name]);
const COLUMNS = [
  ["Task", "task", episodeLink],
  ["Agent", "agent", ({ agent }) => agent],
  differIn("pack") && ["Pack", "pack", ({ pack }) => pack],
  differIn("seed") && ["Seed", "number", ({ seed }) => seed ?? "–"],
  ["Run", "number", runOf],
  ["Reward", "number", rewardOf],
  ["Label", "label", (episode) => badge(outcomeOf(episode), episode.label)],
  ["What happened", "summary", ({ summary, reward, label }) => visible(summary || (reward === 1 ? "" : (index.meanings[label] ?? "")))],
].filter(Boolean);

function onfilter(matching, filtered) {
  matching.sort((one, other) => (one.reward === 1) - (other.reward === 1));
  const chosen = episodes.filter(passing("agent", "task"));
  boards.forEach((section, board) => {
    const own = (each) => each.board === board;
    narrowBoard(section, chosen.filter(own), matching.filter(own));
    section.querySelector(".unfiltered").hidden = !filtered;
  });
  byId("matches").textContent = `${filtered ? `${number(matching.length)} of ` : ""}${number(episodes.length)} episodes`;
}

/** Keep the agents and tasks of the `chosen` episodes, and light the cells of those that match every filter. */
function narrowBoard(section, chosen, matching) {
  section.hidden = !matching.length;
  const [letters, tasks] = ["letter", "task"].map((name) => new Set(chosen.map((each) => each[name])));
  for (const element of all("[data-letters], [data-task]", section)) {
    const { letters: owners, task } = element.dataset;
    const out = Boolean(owners && !owners.split(" ").some((each) => letters.has(each))) || Boolean(task && !tasks.has(task));
    if (element instanceof SVGElement) element.classList.toggle("dim", out);
    else element.hidden = out;
  }
  for (const table of all(".rows", section)) table.hidden = !table.querySelector("tbody tr:not([hidden])");
  for (const figure of all("figure", section)) figure.hidden = figure.matches(":has(.dim):not(:has([data-letters]:not(.dim)))");
  const lit = new Set(matching.map(({ letter, task }) => `${letter} ${task}`));
  for (const map of all(".heat", section)) {
    for (const cell of all("button", map)) cell.classList.toggle("dim", !lit.has(cellOf(cell).join(" ")));
    offerTabStop(map, map.querySelector("tr:not([hidden]) > td:not([hidden]) > button"));
  }
}

const cellOf = (button) => [button.closest("tr").dataset.letters, button.parentElement.dataset.task];

function episodeLink(episode) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    openEpisode(episode);
  };
  return make("a", { href: addressWith({ episode: [episode.id] }), onclick }, visible(episode.task));
}

function episodeRow(episode) {
  const cell = ([title, kind, content]) => {
    const element = make(`td.${kind}`, content(episode));
    element.dataset.column = title;
    return element;
  };
  return make("tr", COLUMNS.map(cell));
}

/** A heat map is one tab stop, inside which the arrow keys move. */
function offerTabStop(map, cell) {
  map.querySelector("button[tabindex='0']")?.setAttribute("tabindex", "-1");
  cell?.setAttribute("tabindex", "0");
}

function moveInHeatMap(event) {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const from = event.target.closest("td");
  if (!step || !from || event.altKey || event.metaKey) return;
  event.preventDefault();
  const { rows } = event.currentTarget;
  let [row, column] = [from.parentElement.rowIndex, from.cellIndex];
  for (let cell; (cell = rows[(row += step[0])]?.cells[(column += step[1])]); ) {
    const button = cell.querySelector("button");
    if (button && !button.closest("[hidden]")) return focusCell(button);
  }
}

/** The names stay in place over the cells that scroll past, so a cell must be brought clear of them. */
function focusCell(button) {
  button.focus();
  const covered = button.closest("tr").cells[0].getBoundingClientRect().right - button.getBoundingClientRect().left;
  if (covered > 0) button.closest(".scroll").scrollLeft -= covered + 4;
}

/** A cell opens on the run most worth seeing: of those that match the filters, one that didn't pass. */
function openCell(event) {
  const cell = event.target.closest("button");
  if (!cell) return;
  const [letter, task] = cellOf(cell);
  const board = boards.indexOf(cell.closest(".board"));
  const runs = episodes.filter((each) => each.board === board && each.letter === letter && each.task === task);
  const matching = runs.filter(passing("seed", "label"));
  openEpisode(matching.find((run) => run.reward !== 1) ?? matching[0] ?? runs[0]);
}

for (const map of all(".heat")) {
  map.onclick = openCell;
  map.onkeydown = moveInHeatMap;
  map.addEventListener("focusin", ({ target }) => offerTabStop(map, target));
}
byId("columns").append(...COLUMNS.map(([title, kind]) => make(kind === "number" ? "th.number" : "th", { scope: "col" }, title)));
byId("matches").onclick = (event) => {
  event.preventDefault();
  jumpTo(byId("episodes"));
};
const caption = (shown, total) => (total ? `Showing ${number(shown)} of ${number(total)}, failures first.` : "No episode matches these filters.");
const episodeList = listView(episodes, ["pack", "agent", "task", "seed", "label"], { page: PAGE, draw: episodeRow, caption, onfilter });
follow(episodeList, episodeView, mainView);
