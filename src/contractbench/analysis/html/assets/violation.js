// A violation, with the difference between the value that was issued and the one that came back.

const exact = (text) => visible(text, /[\p{C}\p{Z}\p{M}]/gu);

function violationCard({ label, cause, explanation, decisive, damage }, facts, note, ...evidence) {
  return make(
    `div.violation${decisive ? ".decisive" : ""}`,
    make("p", badge("fail", label), " ", make("span.quiet", visible(facts.filter(Boolean).join(" · ")))),
    explanation && make("p", visible(explanation)),
    note && make("p.note", visible(note)),
    damage && difference(damage),
    evidence,
    make("p.remedy", make("b", "Remedy"), " ", index.remedies[cause]),
  );
}

function difference({ pieces, lengths, changes, more }) {
  const side = (name, position, tag) => [
    make("div.quiet", name, make("small", `${number(lengths[position])} chars`)),
    make(
      "code",
      pieces.map((piece) => {
        if ("skipped" in piece) return make("span.skipped", `${number(piece.skipped)} equal`);
        if ("same" in piece) return exact(piece.same);
        const [start, rest] = piece.changed[position];
        return make(tag, exact(start), rest > 0 && make("span.skipped", `${number(rest)} ${start ? "more" : "hidden"}`));
      }),
    ),
  ];
  const row = ([offset, times, ...bytes]) =>
    make("tr", [offset, times].map((each) => make("td.number", number(each))), bytes.map((hex) => make("td.code", hex || "nothing")));
  const head = make("tr", ["First at", "Times", "Expected, in UTF\u20118", "Received, in UTF\u20118"].map((name) => make("th", name)));
  return make(
    "div.damage",
    make("div.sides", side("Expected", 0, "del"), side("Received", 1, "ins")),
    scrolling("The bytes that differ", make("table", make("thead", head), make("tbody", changes.map(row)))),
    more > 0 && make("p.note", `The values go on, with ${number(more)} more difference${more > 1 ? "s" : ""}.`),
  );
}
