// The dialog that shows the episode that the address names.

const episodes = index.episodes.map(([id, group, task, seed, run, play, reward, label, summary], position) => ({
  id, position, group, task, seed, run, play, reward, label, summary, ...index.groups[group],
}));

function outcomeOf({ reward }) {
  return reward === null ? "error" : reward === 1 ? "pass" : reward > 0 ? "partial" : "fail";
}

function rewardOf({ reward }) {
  return reward === null ? "–" : (reward === 1 ? 1 : Math.min(reward, 0.99)).toFixed(2);
}

const runOf = ({ run, play }) => (play ? `${run}, play ${play}` : String(run));
const runsOf = ({ group, task }) => episodes.filter((each) => each.group === group && each.task === task);

const dialog = byId("episode");
const pageTitle = document.title;
let packedViews;
/** What the dialog holds: the `episode`, if it was found, and the reader's `place` in it. */
let opened;

/** Earlier versions wrote a position, as #episode-12. It is an id that no episode has. */
const linkedId = () => address().get("episode") ?? /^#(episode-\d+)$/.exec(location.hash)?.[1];

/** Going from one run to another is no step of the history, so that Back always closes the dialog. */
const openEpisode = ({ id }) => go({ episode: [id] }, { replace: dialog.open });

const episodeView = { show: showLinkedEpisode, save: notePlace };

function notePlace() {
  if (dialog.open && !dialog.ariaBusy) opened.place = placeIn(dialog);
  return opened?.place;
}

function closeEpisode() {
  notePlace();
  dialog.close();
}

async function showLinkedEpisode(place) {
  const id = linkedId();
  const episode = episodes.find((each) => each.id === id);
  document.title = episode ? `${episode.task} · ${episode.agent} · ${pageTitle}` : pageTitle;
  const wanted = (opened = { episode, place });
  if (!id) return dialog.close();
  dialog.ariaBusy = "true";
  if (!dialog.open) {
    dialog.replaceChildren();
    dialog.showModal();
  }
  const contents = episode ? episodeContents(episode, await unpack(episode)) : notFound(id);
  if (opened !== wanted) return;
  dialog.replaceChildren(...contents);
  dialog.ariaBusy = null;
  dialog.style.setProperty("--heading", `${dialog.firstChild.offsetHeight}px`);
  dialog.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "center" });
  dialog.querySelector(".body").focus({ preventScroll: true });
  dialog.scrollTop = 0;
  if (place) returnTo(place, dialog);
}

async function unpack({ position }) {
  packedViews ??= byId("views").textContent.split("\n");
  const bytes = Uint8Array.from(atob(packedViews[position]), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function frame(title, controls, ...contents) {
  const close = make("button", { onclick: closeEpisode }, "Close");
  return [make("div.heading", make("h2", { id: "episode-title" }, title), close, controls), make("div.body", { tabIndex: -1 }, ...contents)];
}

function notFound(id) {
  const why = id.startsWith("episode-")
    ? "This address is from an earlier version of the report. It gives a position in the list, which may now be another episode's."
    : `This report has no episode ${visible(id)}. It may have been played again, or be in another report.`;
  return frame("Episode not found", [], make("p", why));
}

function episodeContents(episode, view) {
  const talk = view.messages?.length > 0 && conversation(view);
  const numbered = view.messages?.some(({ calls }) => calls.some(([, , position]) => position));
  const part = (title, ...contents) => make("section", { ariaLabel: title, tabIndex: -1 }, make("h3", title), ...contents);
  const parts = [
    view.actions && part("Timeline", timeline(view), view.actions.length > 0 && requestTable(view.actions)),
    view.violations?.length > 0 && part("Violations", view.violations.map((each) => violation(each, numbered))),
    talk && part("Conversation", talk),
  ].filter(Boolean);
  const shortcuts = parts.map((each) => make("button.link", { onclick: () => jumpTo(each) }, each.ariaLabel));
  const title = [visible(episode.task), " ", make("span", `${episode.agent} · ${episode.pack}`)];
  const controls = make("div.controls", runButtons(episode), parts.length > 1 && make("nav.parts", { ariaLabel: "Parts" }, shortcuts));
  return frame(title, controls, verdict(episode, view), parts);
}

function runButtons(episode) {
  const glyphs = { pass: "✓", partial: "◐", fail: "✕", error: "?" };
  const runs = runsOf(episode);
  const seeds = new Set(runs.map(({ seed }) => seed)).size > 1;
  const button = (each) =>
    make(
      `button.${outcomeOf(each)}`,
      { ariaCurrent: String(each === episode), title: each.label, onclick: () => openEpisode(each) },
      `${glyphs[outcomeOf(each)]} ${seeds && each.seed ? `Seed ${each.seed}, run` : "Run"} ${runOf(each)}`,
    );
  return make("nav.runs", { ariaLabel: "Runs" }, runs.map(button));
}

function verdict(episode, { explanation, facts, notes }) {
  const fact = ([name, value]) => value && make("div", make("dt", visible(name)), make("dd", visible(value)));
  return make(
    "section.verdict",
    make("p", badge(outcomeOf(episode), episode.label), " ", visible(explanation || (index.meanings[episode.label] ?? ""))),
    make("dl", [["Reward", rewardOf(episode)], ["Seed", episode.seed], ...facts].map(fact)),
    notes.map((note) => make("p.note", visible(note))),
  );
}

function violation(each, numbered) {
  const { subject, cause, at, detail, blame, decisive, times, call } = each;
  const when = times > 1 ? `${number(times)} times from ${seconds(at)}` : `at ${seconds(at)}`;
  const facts = [subject, cause, when, blame && `blame: ${blame}`, decisive && "decided the episode"];
  const jump = numbered && call && make("p", make("button.link", { onclick: () => jumpTo(byId(`call-${call}`)) }, `Go to call ${call}`));
  return violationCard(each, facts, detail && `The agent was told: ${detail}`, jump);
}

function changeRun(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || !opened.episode || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  // In something that is too wide to fit, the arrows scroll.
  const scroller = event.target.closest(".scroll");
  if (scroller && scroller.scrollWidth > scroller.clientWidth) return;
  const runs = runsOf(opened.episode);
  const next = runs[runs.indexOf(opened.episode) + step];
  if (next) openEpisode(next);
}

dialog.onkeydown = changeRun;
dialog.oncancel = notePlace;
dialog.onclose = () => !dialog.open && linkedId() && goBack({ episode: [] });
dialog.onclick = ({ target, clientX, clientY }) => {
  // The backdrop and the scroll bar both count as the dialog itself.
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  if (target === dialog && (clientX < left || clientX > right || clientY < top || clientY > bottom)) closeEpisode();
};
