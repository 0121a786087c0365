"""The known values. Each is open to one kind of harm, and as far as can be to no other."""

import base64
import random
import string
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from contractbench.probe.environment import DUMMY_KEY

LETTERS = "bcdfghjklmnprstv"
LONG_URL_CHARACTERS = 12_000


def _new_mark() -> str:
    return "q" + "".join(random.SystemRandom().choices(LETTERS, k=6))


@dataclass(frozen=True, slots=True)
class Sample:
    """A value, between two words by which it can be found again whatever happens to it."""

    check: str
    value: str
    as_json: bool = False
    """Whether the two words are keys of a JSON object, which some frameworks parse and write again."""
    mark: str = field(default_factory=_new_mark)

    @property
    def opening(self) -> str:
        return f"{self.mark}x"

    @property
    def closing(self) -> str:
        return f"{self.mark}z"

    @property
    def edges(self) -> tuple[int, int]:
        """The spaces at the start and the end. They go outside the two words, where trimming finds them."""
        return len(self.value) - len(self.value.lstrip(" ")), len(self.value) - len(self.value.rstrip(" "))

    @property
    def text(self) -> str:
        if self.as_json:
            return f'{{"{self.opening}": {self.value}, "{self.closing}": true}}'
        before, after = self.edges
        return f"{' ' * before}{self.opening} {self.value.strip(' ')} {self.closing}{' ' * after}"

    def is_framed_in(self, text: str) -> bool:
        """Whether both words arrived, and so all that became of the value."""
        letters = "".join(text.lower().split())
        return self.opening in letters and self.closing in letters

    def again(self) -> "Sample":
        """The same value under new words, so that no earlier copy is taken for it."""
        return replace(self, mark=_new_mark())


def joined(samples: Iterable[Sample]) -> str:
    return "\n".join(sample.text for sample in samples)


def _signed_url(length: int) -> str:
    chance = random.Random(length)
    start = "https://files.example.com/q3%20report.pdf?sig=k%2Fv%2Bw+x%3D%3D&expires=1900000000&policy="
    policy = quote(base64.b64encode(chance.randbytes(length)).decode(), safe="")
    return (start + policy)[:length].rstrip("%2").ljust(length, "w")  # So that it ends in no half escape.


def _dummy_secrets() -> str:
    """Made up here, so that no scanner takes this file for a leak."""
    chance = random.Random(0)

    def made_up(length: int, alphabet: str = string.ascii_letters + string.digits) -> str:
        return "".join(chance.choices(alphabet, k=length))

    jwt = f"eyJ{made_up(17)}.eyJ{made_up(21)}.{made_up(22)}"
    aws = f"AKIA{made_up(16, string.ascii_uppercase)}"
    keys = f"sk-proj-{made_up(40)} sk-ant-api03-{made_up(40)} ghp_{made_up(36)} {aws}"
    return f"api_key={DUMMY_KEY} {keys} Authorization: Bearer {jwt}"


# Were a framework to break a command's quotes, a shell would find nothing in these to run or to write.
URL = Sample("url", _signed_url(120))
SHORT = (
    Sample("whitespace", "   cb-one  cb-two\tcb-three  \n    cb-four\n\n\ncb-five"),
    URL,
    Sample("entities", "cb-one&cb-two&amp;cb-three&quot;cb-four&#47;cb-five<cb-six>/dev/null"),
    Sample("escapes", r"cb-one\"cb-two\\cb-three\/cb-four\u0041cb-five\ncb-six\tcb-seven"),
    Sample("symbols", 'cb-one="cb-two" $CB_THREE cb-four@example.com @cb-five'),
    Sample("line_ends", "cb-one\r\ncb-two\r\ncb-three\ncb-four\rcb-five"),
    Sample(
        "unicode",
        "cb-caf\u00e9-cafe\u0301-\ufb01le-\uff21\u2013\u201cq\u201d-a\u200bb-\u65e5\u672c-\U0001f511-cb",
    ),
    Sample("whitespace", "cb-one-cb-two   "),
)
BIG_INTEGER = Sample("big_integer", "1234567890123456789")
SECRETS = Sample("secrets", _dummy_secrets())
LONG_URL = Sample("long_url", _signed_url(LONG_URL_CHARACTERS))

VALUE_CHECKS = (
    "url", "long_url", "entities", "escapes", "symbols", "whitespace", "line_ends", "unicode", "big_integer",
    "secrets",
)  # fmt: skip
