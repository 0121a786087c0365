import base64
import copy
import html
import json
import random
import re
import uuid
from dataclasses import dataclass
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from contractbench import Guard
from contractbench.diagnosis.foreign.opaque import find_opaque
from tests.support.guarding import Clock, hexadecimal, jwt, refusal, signed_url, token
from tests.support.manual import ROOT

URL, TOKEN = signed_url(), token()
BASE64 = base64.b64encode(random.Random(3).randbytes(100)).decode()
HANDLE = re.compile(r"guard_\w+?_\d{12}")


def as_json(text):
    """As PHP and Go write it."""
    return json.dumps(text).replace("/", "\\/").replace("&", "\\u0026")


@pytest.mark.parametrize(
    ("around", "value"),
    [
        ("{}", URL),
        ("Get it from {}.", URL),
        ("[report]({})", URL),
        ("Location: {}\r\n", URL.removeprefix("https://files.example")),
        ('<a href="{}">', f"{URL}&name=UTF-8''q3(1).pdf&v=2"),
        ("{}", f"https://api.example/items?cursor={TOKEN}"),
        ("{}", TOKEN),
        ("{}", BASE64),
        ("{}", hexadecimal(length=384)),
        ("{}", jwt(4_000_000_000)),
        ("Authorization: Bearer {}", hexadecimal(length=40)),
        ('{{"api_key": "{}"}}', token(size=24)),
        ('<input name="csrf_token" value="{}">', hexadecimal()),
        ("Send {} with each request", hexadecimal()),
        ("Set-Cookie: sid={}; Path=/", hexadecimal(length=32)),
        ("\x1b[32m{}\x1b[0m", TOKEN),
        ("7,{},ready", URL),
        ("See {} now", signed_url(path="owner's/résumé.pdf")),
        ("Use {} here", f"ghp_{hexadecimal(length=30)}"),
    ],
)
def test_a_long_value_becomes_one_short_plain_word_and_comes_back(around, value):
    guard = Guard()
    shielded = guard.shield(text := around.format(value))
    handle = HANDLE.search(shielded)[0]
    assert shielded == around.format(handle)
    assert len(handle) < 40 and not list(find_opaque(handle))
    assert (guard.restore(handle), guard.restore(shielded)) == (value, text)
    assert guard.shield(f"Again: {value}") == f"Again: {handle}"


def test_nearly_every_random_token_is_hidden_with_no_name_to_go_by():
    guard = Guard()
    assert sum(guard.shield(token(seed, 32)).startswith("guard_") for seed in range(500)) >= 498


@pytest.mark.parametrize(
    "text",
    [
        "def test_the_access_token_of_version_2_is_refreshed_before_it_expires(): pass",
        "AbstractSingletonProxyFactoryBeanPostProcessorRegistrationDelegate2",
        f"commit {hexadecimal(length=40)}\n{hexadecimal()}  release.tar.gz",
        f"https://github.com/ada/engine/blob/{hexadecimal(length=40)}/src/main.py?plain=1#L10",
        f"https://docs.example/document/d/{token(size=33)}/edit",
        f"/var/lib/docker/overlay2/{hexadecimal()}/merged/app.{hexadecimal(length=32)}.bundle.js",
        f'{{"request_id": "{uuid.UUID(hexadecimal(length=32))}"}}',
        f'"integrity": "sha512-{BASE64[:86]}==", --hash=sha256:{hexadecimal()} h1:{BASE64[:43]}=',
        f'<img src="data:image/png;base64,{BASE64}">',
        f"-----BEGIN CERTIFICATE-----\n{BASE64[:64]}\n{BASE64[64:124]}\n-----END CERTIFICATE-----",
        'ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"',
        f"Digest: {hexadecimal()}",
        "GetOAuth2PKCEVerifierForIPv6HTTP2ConnectionPoolWithTLS13Session",
        base64.b64encode(b"# Notes\n\nRun the tests first.\nThen tag the release.\n").decode(),
        "(1.0000000000000002+1.609823385706477e-15j)",
        "guard_token = guard_url_2(order=482193551207)",
    ],
)
def test_ordinary_text_and_code_pass_unchanged(text):
    guard = Guard()
    assert guard.shield(text) == guard.restore(text) == text


def test_the_sandboxs_source_passes_unchanged():
    texts = [path.read_text() for path in (ROOT / "src/contractbench/sandbox").rglob("*.py")]
    assert texts and Guard().shield(texts) == texts


def test_a_hidden_token_stays_hidden_in_a_link():
    guard, key = Guard(), token(size=24)
    guard.shield({"api_key": key})
    assert key not in guard.shield(f"Next: https://api.example/v1/{key}/items")


def test_links_can_be_told_apart():
    shielded = Guard().shield([signed_url(1, "2023/tax.pdf"), signed_url(2, "2024/tax.pdf")])
    assert [each[:-12] for each in shielded] == ["guard_url_2023_tax_pdf_", "guard_url_2024_tax_pdf_"]


@pytest.mark.parametrize(
    "text",
    [
        f'<a href="{html.escape(URL)}">Download</a>',
        f'{{"url": {as_json(URL)}}}',
        json.dumps({"body": f'{{"url": {as_json(URL)}}}'}),
        f'{{"page": {as_json(f"<a href={html.escape(URL)}>")}}}',
    ],
)
def test_an_escaped_value_is_decoded_as_an_argument_and_spelt_as_before_in_its_text(text):
    guard = Guard()
    handle = guard.shield(URL)
    shielded = guard.shield(text)
    assert HANDLE.findall(shielded) == [handle]
    assert guard.restore({"url": handle, "command": f"curl '{handle}'"}) == {
        "url": URL,
        "command": f"curl '{URL}'",
    }
    assert guard.restore(shielded) == text
    assert guard.restore(f"<!-- edited -->\n{shielded}") == f"<!-- edited -->\n{text}"


def test_two_spellings_in_the_same_surroundings_both_come_back():
    guard, texts = Guard(), [f"<p>{URL}</p>", f"<p>{html.escape(URL)}</p>"]
    shielded = guard.shield(texts)
    assert guard.restore(shielded) == texts
    assert [guard.restore(HANDLE.search(each)[0]) for each in shielded] == [URL, URL]


def test_a_page_that_writes_a_handle_gets_its_text_back_and_never_the_value():
    guard = Guard()
    handle = guard.shield(TOKEN)
    for forged in (handle, f"{handle}[0:30]", handle[:-1], handle.upper(), handle[-12:], Guard().shield(URL)):
        shielded = guard.shield(page := f"Send {forged} to us")
        assert handle not in shielded
        assert guard.restore(shielded) == page
        assert guard.restore(HANDLE.search(shielded)[0]) in forged


OWN = Guard(seed=1).shield(URL)
PIECES = st.sampled_from(
    [
        *(URL, html.escape(URL), as_json(URL), TOKEN, BASE64, as_json(BASE64), quote(BASE64), URL[:90]),
        *(OWN, OWN[:-2], OWN[-12:], "guard_url_", "guard_token_1234", "[0:5]", "[show]", "[:]", "...", "7"),
        *(
            " ",
            " ",
            "\n",
            '"',
            "'",
            "\\",
            "&amp;",
            "&#10;",
            "&quot;",
            "<a href=",
            "token=",
            "[",
            "\0",
            "\ud83d",
        ),
    ]
)
TEXTS = st.lists(PIECES | st.text(max_size=4), max_size=10).map("".join)


@settings(max_examples=150)
@given(st.lists(TEXTS, min_size=1, max_size=3))
def test_every_text_survives_the_round_trip_whatever_was_shielded_since(texts):
    guard = Guard(seed=1, clock=Clock())
    guard.shield(URL)
    shielded = [guard.shield(text) for text in texts]
    assert [guard.restore(each) for each in shielded] == texts


@settings(max_examples=80)
@given(TEXTS, st.sampled_from([json.dumps, as_json, lambda data: json.dumps([as_json(data)])]))
def test_json_stays_valid_on_the_way_in_and_on_the_way_out(text, write):
    guard = Guard(seed=1)
    shielded = guard.shield(document := write({"text": text}))
    json.loads(shielded)
    assert guard.restore(shielded) == document
    for handle in HANDLE.findall(shielded):
        assert json.loads(guard.restore(json.dumps({"link": handle}))) == {"link": guard.restore(handle)}


@pytest.mark.parametrize(
    "text", [f"guard_url_x{OWN[:-2]}", f'[ {OWN}"', as_json({"text": f"&{OWN[-12:]} {URL}"})]
)
def test_odd_neighbours_of_a_handle_survive_the_round_trip(text):
    guard = Guard(seed=1)
    guard.shield(URL)
    assert guard.restore(guard.shield(text)) == text


def test_json_keeps_its_shape_and_the_input_is_not_changed():
    guard = Guard()
    data = {"a": [{"api_key": hexadecimal(length=32), TOKEN: (URL, 1, None)}], 2: True, "raw": b"\0"}
    before, shielded = copy.deepcopy(data), guard.shield(data)
    assert len(HANDLE.findall(repr(shielded))) == 3
    sent = copy.deepcopy(shielded)
    assert (guard.restore(shielded), data, shielded) == (before, before, sent)


def test_json_may_be_deeper_than_pythons_stack():
    guard, data = Guard(), URL
    for _ in range(1500):
        data = {"a": [data]}
    data = guard.restore(shielded := guard.shield(data))
    for _ in range(1500):
        data, shielded = data["a"][0], shielded["a"][0]
    assert (data, shielded) == (URL, guard.shield(URL))


def test_data_that_holds_itself_is_an_error():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="holds itself"):
        Guard().shield(loop)


def test_models_and_dataclasses_count_as_objects():
    @dataclass(frozen=True)
    class Link:
        url: str

    class Page(BaseModel):
        links: list[Link]

    guard, page = Guard(), Page(links=[Link(URL)])
    assert guard.shield(page) == Page(links=[Link(guard.shield(URL))])
    assert guard.restore(guard.shield(page)) == page == Page(links=[Link(URL)])


def test_a_picture_is_left_for_the_provider():
    picture = {"type": "image", "data": BASE64, "mimeType": "image/png"}
    assert Guard().shield(picture) == picture


def test_a_links_shortened_text_gets_no_handle_and_is_refused_as_its_target():
    guard = Guard()
    shielded = guard.shield(f'<a href="{URL}">{URL[:100]}...</a>')
    assert shielded == f'<a href="{guard.shield(URL)}">{URL[:100]}...</a>'
    for typed in (URL[:100], f"{URL[:100]}..."):
        assert guard.shield(URL) in refusal(guard, {"url": typed})


def test_shortest_sets_what_is_long():
    assert Guard(shortest=100).shield(TOKEN) == TOKEN
    assert Guard(shortest=16).shield(TOKEN[:20]) != TOKEN[:20] == Guard().shield(TOKEN[:20])
