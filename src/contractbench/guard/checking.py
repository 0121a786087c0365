"""The reasons to stop a call, each with its message for the model."""

import re
from collections.abc import Iterable, Iterator, Sequence

from contractbench.diagnosis.foreign.deadlines import stated_deadline
from contractbench.diagnosis.foreign.near_copies import is_url
from contractbench.diagnosis.foreign.opaque import Kind, Opaque, find_opaque, parts_of, signature_of
from contractbench.errors import GuardError
from contractbench.guard import handles
from contractbench.guard.finding import is_shortened
from contractbench.guard.handles import HandleOptions
from contractbench.guard.memory import Entry, Memory
from contractbench.guard.stops import DamagedCopy, Expired, UnknownHandle

_MOST_SHOWN = 300
_LONGEST_SHOWN_PART = 24
# Not `/datasets/1/refresh`, which renews no token.
_RENEWAL = re.compile(
    r"""(?://[^/\s]+|(?<![^\s"'])|/(?:api|v[0-9]+|o?auth2?|(?:token|session|lock|lease)s?(?:/[^/\s]+)?))"""
    r"/(?:refresh|renew|extend|keep-?alive|heartbeat)(?![\w.-])",
    re.IGNORECASE,
)
_DISPOSAL = re.compile(r"/(?:revoke|introspect|logout|release)(?![\w.-])|\brefresh_token\b", re.IGNORECASE)
_WORD = re.compile(r"""[^\s"'`]{12,}""")
_MARKER = re.compile(r"\*\*\*|\.\.\.|…|[\[<](?i:redacted|masked|truncated)")


class Checks:
    def __init__(self, memory: Memory, now: float, texts: Iterable[str]) -> None:
        """`texts` are all the strings of the call."""
        self.memory, self.now = memory, now
        whole = " ".join(texts)
        self.renewing = _RENEWAL.search(whole) is not None
        self.disposing = self.renewing or _DISPOSAL.search(whole) is not None
        self.renewed: list[Entry] = []

    def entry_of(self, handle: str) -> Entry:
        entry = self.memory.numbered(handle)
        if entry and entry.handle == handle:
            self.memory.touch(entry)
            return entry
        number = handle[-handles.DIGITS :]
        if not entry and self.memory.forgotten and handles.is_well_formed(self.memory.key, number):
            raise GuardError(
                f"Not sent: the value behind {handle} was evicted to make room for others. Fetch it again."
            )
        raise UnknownHandle(
            f"Not sent: {handle} is an unknown handle. It was miscopied, or is not from this conversation. "
            "Copy the handle exactly as you were given it, or fetch the value again.",
            handle,
        )

    def in_time(self, entry: Entry) -> None:
        entry = self.memory.entries.get(entry.value, entry)  # A second spelling has the first's deadline.
        value, is_token = entry.value, not is_url(entry.value)
        kind = Kind.TOKEN if is_token else Kind.SIGNED_URL if signature_of(value) else Kind.URL
        own = stated_deadline(value, Opaque(value, 0, len(value), value, kind))
        if own and not own.relative:
            entry.deadline, entry.stated_by = own.seconds + entry.lag, own.stated_by
        if entry.deadline is None:
            return
        if self.renewing and is_token and not own:
            self.renewed.append(entry)
        if self.now > entry.deadline and not (self.disposing and is_token):
            subject = entry.handle if entry.hidden else "a value that you wrote out"
            raise Expired(
                f"Not sent: {subject} expired {self.now - entry.deadline:,.0f} s ago, according to "
                f"{entry.stated_by}. Get a new one. Only if you mean to send an expired value, as when you "
                f"renew or record it, write {entry.handle}[expired]."
            )

    def sent(self) -> None:
        """A renewed lease keeps its token, and the answer may not say for how long."""
        for entry in self.renewed:
            entry.deadline = None

    def typed(self, text: str, stored: bool) -> None:
        """Check the values that the model wrote out. In a file, one may be old, or shortened on purpose."""
        if not self.memory.entries:
            return
        for value in dict.fromkeys(self._typed_values(text, stored)):
            if entry := self.memory.entries.get(value):
                self.memory.touch(entry)
                if not stored:
                    self.in_time(entry)
            elif not self.memory.was_shown(value) and (finding := self.memory.copied_from(value)):
                handle = self.memory.entries[finding.expected or ""].handle
                raise DamagedCopy(
                    f"Not sent: you wrote out a value that is a damaged copy of one that you were given "
                    f"({finding.cause.replace('_', ' ')}). If you mean that value, write {handle} in its "
                    "place, and the exact bytes will be sent. A slice such as [0:8] after it gives a part.",
                    finding.cause,
                )

    def _typed_values(self, text: str, stored: bool) -> Iterator[str]:
        has_tags, has_quotes = "<" in text, '"' in text
        for found in find_opaque(text):
            if stored and (is_shortened(found) or text.startswith("*", found.end)):
                continue
            written = text[found.start : found.end]
            # An escape is sent as it stands, unless there is HTML or JSON around it to undo it.
            undone = stored or written == found.value or (has_quotes if "\\" in written else has_tags)
            yield found.value if undone else written
            if found.kind is not Kind.TOKEN and not self.memory.was_shown(found.value):
                yield from (part.value for part in parts_of(found.value))
        if not stored and _MARKER.search(text):
            yield from (word for word in _WORD.findall(text) if _MARKER.search(word))

    def shows(self, uses: Sequence[tuple[Entry, HandleOptions]]) -> None:
        """Answer `[show]`. A model with no shell has no other way to read a hidden value."""
        if answers := [self._show(entry, options) for entry, options in uses if options.show]:
            raise GuardError("Not sent, since you asked to see a value. " + "".join(dict.fromkeys(answers)))

    def _show(self, entry: Entry, options: HandleOptions) -> str:
        handle, value = entry.handle, entry.value
        if (options.first, options.last) != (None, None):
            part = options.part_of(value, handle)
            self.memory.note(part := part[:_MOST_SHOWN])
            offset = (options.first or 0) % len(value)
            return f"{len(part)} characters of {handle}, from offset {offset}: {part}\n"
        answer = f"{handle} has {len(value)} characters. To read some, write {handle}[0:40,show]."
        if not is_url(value):
            return f"{answer}\n"
        pieces, at = [], 0
        for hidden in parts_of(value):
            if len(hidden.value) > _LONGEST_SHOWN_PART:
                pieces += [value[at : hidden.start], f"[{hidden.start}:{hidden.end}]"]
                at = hidden.end
        outline = "".join([*pieces, value[at:]])[: 3 * _MOST_SHOWN]
        return f"{answer} In outline, with the slice of that handle in place of each long part: {outline}\n"
