// The heat maps and the list of episodes.

const PAGE = 25;
const heatMaps = [...document.querySelectorAll("table.heat")];
const cellKey = (group, task) => `${group} ${task}`;

function onfilter(matching, filtered) {
  matching.sort((one, other) => (one.reward === 1) - (other.reward === 1));
  for (const name of ["agent", "task"]) {
    for (const element of document.querySelectorAll(`[data-${name}]`)) element.hidden = !passes(name, element.dataset[name]);
  }
  const lit = new Set(matching.map(({ group, task }) => cellKey(group, task)));
  for (const map of heatMaps) {
    for (const cell of map.querySelectorAll("button")) {
      cell.classList.toggle("dim", !lit.has(cellKey(cell.dataset.group, cell.parentElement.dataset.task)));
    }
    offerTabStop(map, map.querySelector("tr:not([hidden]) > td:not([hidden]) > button"));
  }
  for (const note of document.querySelectorAll(".unfiltered")) note.hidden = !byId("task").selectedIndex && !byId("label").selectedIndex;
  byId("matches").textContent = `${filtered ? `${number(matching.length)} of ` : ""}${number(episodes.length)} episodes`;
}

function episodeRow(episode) {
  return make(
    "tr",
    make("td", make("button.link", { onclick: () => openEpisode(episode) }, visible(episode.task))),
    make("td", episode.agent),
    make("td.number", episode.run),
    make("td.number", rewardOf(episode)),
    make("td", badge(outcomeOf(episode), episode.label)),
    make("td.summary", visible(episode.summary || (episode.reward === 1 ? "" : (index.meanings[episode.label] ?? "")))),
  );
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
    if (button && !button.closest("[hidden]")) {
      offerTabStop(event.currentTarget, button);
      return button.focus();
    }
  }
}

/** A cell opens on the run most worth seeing: one with the chosen label, or else one that didn't pass. */
function openCell(event) {
  const cell = event.target.closest("button");
  if (!cell) return;
  offerTabStop(event.currentTarget, cell);
  const runs = runsOf({ group: Number(cell.dataset.group), task: cell.parentElement.dataset.task });
  const labelled = runs.filter((run) => passes("label", run.label));
  openEpisode(labelled.find((run) => run.reward !== 1) ?? labelled[0] ?? runs[0]);
}

function openLinkedEpisode() {
  const episode = episodes[/^#episode-(\d+)$/.exec(location.hash)?.[1]];
  if (episode) openEpisode(episode);
}

for (const map of heatMaps) {
  map.onclick = openCell;
  map.onkeydown = moveInHeatMap;
}
addEventListener("hashchange", openLinkedEpisode);
browse(episodes, ["agent", "task", "label"], {
  page: PAGE,
  draw: episodeRow,
  caption: (shown, total) => (total ? `Showing ${number(shown)} of ${number(total)}, failures first.` : "No episode matches these filters."),
  onfilter,
});
openLinkedEpisode();
