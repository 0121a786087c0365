// An episode's conversation.

const FOLD_CHARACTERS = 900;
const FOLD_LINES = 14;

/** A break is marked before the message with which the user returns. */
function conversation({ messages, breaks = [] }) {
  const ahead = [...breaks];
  const memory = { pause: "The conversation goes on.", reset: "The agent sees only the system prompt and what follows." };
  const instruction = messages.find(({ role }) => role === "user");
  return messages.flatMap((each) => {
    if (each === instruction) return [message(each, "Instruction")];
    if (each.role !== "user" || !ahead.length || each.at === null || each.at < ahead[0][1]) return [message(each)];
    const [from, to, kind] = ahead.shift();
    return [make("p.note.break", `A ${kind} of ${seconds(to - from)}. ${memory[kind]}`), message(each)];
  });
}

function message({ role, at, content, calls }, user = "User") {
  const names = { system: "System", user, assistant: "Agent", tool: "Output" };
  const call = ([tool, text, position]) => {
    const block = folded("pre.call", tool === "bash" ? text : `${tool} ${text}`);
    return position ? make("div", { id: `call-${position}`, tabIndex: -1 }, make("small", `Call ${position}`), block) : block;
  };
  return make(
    `div.message.${role}`,
    make("div.quiet", names[role], at !== null && make("small", seconds(at))),
    make("div", (content || !calls.length) && folded("pre", content), calls.map(call)),
  );
}

function folded(selector, text) {
  const start = text.slice(0, FOLD_CHARACTERS).split("\n", FOLD_LINES).join("\n");
  if (text.length - start.length < 80) return make(selector, visible(text));
  const block = make(selector, `${visible(start)}…`);
  const toggle = make("button.fold", { ariaExpanded: "false" }, `Show all ${number(text.length)} characters`);
  const invitation = toggle.textContent;
  toggle.onclick = () => {
    const open = toggle.ariaExpanded === "false";
    toggle.ariaExpanded = String(open);
    toggle.textContent = open ? "Show less" : invitation;
    block.textContent = open ? visible(text) : `${visible(start)}…`;
  };
  return make("div", block, toggle);
}
