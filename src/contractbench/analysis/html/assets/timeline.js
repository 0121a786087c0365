// An episode's timeline: a lane for each artifact, with its validity window and the requests that used it.

const GLYPHS = { accepted: "●", notice: "◆", violation: "✕", carried: "○" };
const MEANINGS = { accepted: "accepted", notice: "notice", violation: "violation", carried: "also sent in that request" };
const FEW_LANES = 14;
const FEW_OF_A_SUBJECT = 3;
const FEW_AT_FAULT = 8;
const FEW_REQUESTS = 60;
const PIXELS_A_REQUEST = 12;
const PIXELS_A_TICK = 120;

/** If all the requests fall in one short part of a long episode, the timeline opens zoomed in on it. */
function timeline(view) {
  const times = view.actions.map((action) => action.at);
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const margin = 0.08 * (last - first);
  const whole = [Math.min(0, ...view.lifetimes.map((each) => each.since)), Math.max(view.end, 1) * 1.04];
  const crowded = last > first && last - first < 0.25 * view.end;
  const drawing = scrolling("Timeline");
  const zoom = make("input", { type: "checkbox", checked: crowded, onchange: draw });
  const spread = make("input", { type: "checkbox", onchange: draw });

  function draw() {
    const [start, stop] = zoom.checked ? [first - margin, last + margin] : whole;
    const unfolded = all("details", drawing).map((each) => each.open);
    drawing.replaceChildren(lanes(view, start, stop, spread.checked ? 1000 + PIXELS_A_REQUEST * times.length : 0));
    all("summary", drawing).forEach((each, position) => unfolded[position] && each.click());
  }

  draw();
  const controls = [last > first && make("label", zoom, "Zoom to the requests"), times.length > FEW_REQUESTS && make("label", spread, "Spread out")];
  return make("div", drawing, legend(view.breaks, controls));
}

const endOf = ({ until, revoked_at: revoked }) => Math.min(until ?? Infinity, revoked ?? Infinity);

/** With many lanes, a subject's values are folded into one, as an array. Those at fault stay in sight. */
function foldedBySubject(lifetimes, actions) {
  if (lifetimes.length <= FEW_LANES) return lifetimes;
  const atFault = lifetimes.filter(({ faults }) => faults.length);
  const apart = new Set(atFault.filter(({ faults }, rank) => rank < FEW_AT_FAULT || faults.some((each) => actions[each].decisive)));
  return [...new Set(lifetimes.map(({ subject }) => subject))].flatMap((subject) => {
    const own = lifetimes.filter((each) => each.subject === subject);
    const rest = own.filter((each) => !apart.has(each));
    return rest.length > FEW_OF_A_SUBJECT ? [rest, ...own.filter((each) => apart.has(each))] : own;
  });
}

/** `width` is in pixels, or 0 for whatever room there is. */
function lanes({ end, turns, breaks, actions, lifetimes }, start, stop, width) {
  const length = stop - start;
  const place = (time) => `${Math.max(0, Math.min(100, (100 * (time - start)) / length))}%`;

  function bar(kind, from, to, title) {
    const element = make(`span.bar.${kind}`, { title, hidden: to < start || from > stop });
    element.style.left = place(from);
    element.style.right = `calc(100% - ${place(to)})`;
    return element;
  }

  function at(time, element) {
    element.style.left = place(time);
    return element;
  }

  const mark = (action, kind = action.verdict) => at(action.at, make(`span.mark.${kind}`, { title: describe(action) }, GLYPHS[kind]));
  const lane = (name, detail, contents, tag = "div") =>
    make(`${tag}.lane`, make("div.name", make("span", visible(name)), " ", make("small", detail)), make("div.track", contents));
  const validity = ({ kind }, from, to, title) => bar(`${kind === "embargo" ? "embargo" : "valid"}${to > stop ? ".open" : ""}`, from, to, title);

  /** Only the value that a violation is about gets its cross. */
  function marksOf(values) {
    const [uses, faults] = ["uses", "faults"].map((name) => new Set(values.flatMap((each) => each[name])));
    const blameless = (position) => actions[position].verdict === "violation" && !faults.has(position);
    return [...new Set([...uses, ...faults])].map((position) => mark(actions[position], blameless(position) ? "carried" : undefined));
  }

  function valueLane(lifetime) {
    const { subject, since, until } = lifetime;
    const over = endOf(lifetime);
    const ending = over === Infinity ? ", no deadline" : `${over === until ? " to" : ", revoked at"} ${seconds(over)}`;
    const span = `from ${seconds(since)}${ending}`;
    return lane(subject, span, [validity(lifetime, since, over, span), ...marksOf([lifetime])]);
  }

  function subjectLane(values) {
    const stretches = [];
    for (const each of values.toSorted((one, other) => one.since - other.since)) {
      const latest = stretches.at(-1);
      if (latest && each.since < latest[1]) latest[1] = Math.max(latest[1], endOf(each));
      else stretches.push([each.since, endOf(each)]);
    }
    const [{ subject, kind }] = values;
    const bars = stretches.map(([from, to]) => validity(values[0], from, to, "At least one is in force"));
    const count = `${number(values.length)} ${{ artifact: "values", window: "windows", embargo: "waits" }[kind]}`;
    const summary = lane(subject, count, [...bars, ...marksOf(values)], "summary");
    summary.addEventListener("click", () => summary.after(...values.map(valueLane)), { once: true });
    return make("details", summary);
  }

  const calls = turns.flatMap(([made, started, done], position) => [
    bar("writing", made, started, `Call ${position + 1}: ${seconds(started - made)} charged for writing it`),
    bar("running", started, done, `Call ${position + 1}: ran for ${seconds(done - started)}`),
  ]);
  const away = breaks.map(([from, to, kind]) => bar(kind, from, to, `A ${kind} from ${seconds(from)} to ${seconds(to)}`));
  const rules = actions.filter((action) => action.decisive).map((action) => at(action.at, make("span.rule")));
  const axis = ticks(start, length, width / PIXELS_A_TICK || 8).map((time) => at(time, make("span", seconds(time))));
  const drawing = make(
    width ? "div.timeline.spread" : "div.timeline",
    make("div.lane.rules", make("div"), make("div.track", rules)),
    lane("Tool calls", `${number(turns.length)} in ${seconds(end)}`, calls),
    breaks.length > 0 && lane("Breaks", String(breaks.length), away),
    lane("Requests", number(actions.length), actions.map((action) => mark(action))),
    foldedBySubject(lifetimes, actions).map((each) => (Array.isArray(each) ? subjectLane(each) : valueLane(each))),
    make("div.lane.axis", make("div"), make("div.track", axis)),
  );
  drawing.style.minWidth = `${width}px`;
  return drawing;
}

function ticks(start, length, most) {
  const power = Math.max(0.01, 10 ** Math.floor(Math.log10(length / most)));
  const step = power * [1, 2, 5, 10].find((factor) => length / (power * factor) <= most);
  const times = [];
  for (let count = Math.ceil(start / step); count * step < start + length; count++) times.push(count * step);
  return times;
}

function describe({ at, title, answer, label, subject }) {
  return visible([seconds(at), title, answer, label, subject].filter(Boolean).join("  "));
}

function legend(breaks, controls) {
  const bars = { valid: "valid", embargo: "must wait", writing: "writing a call", running: "running it" };
  for (const [, , kind] of breaks) bars[kind] = kind;
  return make(
    "p.note.legend",
    Object.entries(bars).map(([kind, meaning]) => make("span", make(`span.bar.${kind}`), meaning)),
    Object.entries(GLYPHS).map(([kind, glyph]) => make("span", make(`span.mark.${kind}`, glyph), MEANINGS[kind])),
    make("span.switches", controls),
  );
}

function requestTable(actions) {
  const row = (action) =>
    make(
      "tr",
      make("td.number", seconds(action.at)),
      make("td.code", visible(action.title)),
      make("td.number", action.answer),
      make("td", action.verdict === "violation" ? badge("fail", action.label) : action.verdict),
    );
  const head = make("tr", make("th.number", "At"), make("th", "Request"), make("th.number", "Answer"), make("th", "Verdict"));
  const table = make("table.requests", make("thead", head), make("tbody", actions.map(row)));
  return make("details", make("summary", "Requests as a table"), scrolling("Requests", table));
}
