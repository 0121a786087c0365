import html
import json
from urllib.parse import quote, unquote

import pytest

from tests.support.values import CURSOR, DENIED, FORBIDDEN, OK, SIGNED_URL, TOKEN, bearing, jwt

LOGIN = ("log_in", {}, {"access_token": TOKEN})
PAGE = ("open", {}, f'<a href="{html.escape(SIGNED_URL)}">{html.escape(SIGNED_URL[:140])}...</a>')
SHA = "9c1185a5c5e9fc54612808977ee8f548b2258d31"
INTENT = "pi_3Nq8Zx2eZvKYlo2C1kT7wRb9"
PATH, QUERY = SIGNED_URL.split("?")


def kinds(file):
    return [(each.label, each.cause, each.blame) for each in file.breaches]


@pytest.mark.parametrize("answer", [DENIED, "Done.", None])
@pytest.mark.parametrize(
    ("copy", "label", "cause"),
    [
        (TOKEN.replace("Rb4", "Rb5"), "MUTATED_TOKEN", "chars_changed"),
        (TOKEN[:-1] + "t", "MUTATED_TOKEN", "chars_changed"),
        (TOKEN.replace("ZkT", ""), "MUTATED_TOKEN", "chars_dropped"),
        (TOKEN.replace("Wc8", "Wc8Wc8"), "MUTATED_TOKEN", "chars_repeated"),
        (TOKEN.lower(), "MUTATED_TOKEN", "letter_case"),
        (f"{TOKEN[:25]}\n{TOKEN[25:]}", "MUTATED_TOKEN", "line_wrap"),
        (TOKEN[:28], "TRUNCATED", "cut"),
        (f"{TOKEN[:14]}...", "TRUNCATED", "elided"),
        (f"{TOKEN[:24]}...[truncated]", "TRUNCATED", "elided"),
        (f"{TOKEN[:11]}…{TOKEN[-4:]}", "MUTATED_TOKEN", "elided"),
        (f"sk_live_****{TOKEN[-4:]}", "MUTATED_TOKEN", "masked"),
    ],
)
def test_a_damaged_token_is_found_with_or_without_a_refusal(audited, copy, label, cause, answer):
    file = audited(LOGIN, ("http", bearing(copy), answer))

    assert kinds(file) == [(label, cause, "model")]
    (found,) = file.breaches
    assert (found.expected, found.received, found.subject) == (TOKEN, copy, "access_token")
    assert (found.place, found.source, found.tool) == ("message 4", "message 3", "http")


@pytest.mark.parametrize(
    ("copy", "cause"),
    [
        (html.escape(SIGNED_URL), "html_entity"),
        (unquote(SIGNED_URL), "percent_decoded"),
        (SIGNED_URL.replace("%", "%25"), "encoded_twice"),
        (SIGNED_URL.replace("%2B", "%20"), "plus_to_space"),
        (SIGNED_URL.replace("%2B", " "), "plus_to_space"),
        (SIGNED_URL.replace("&", "\\u0026"), "backslash_escape"),
        (f"{PATH}?{'&'.join(sorted(QUERY.split('&'), reverse=True))}", "reordered"),
        (SIGNED_URL.replace("Expires=300", "Expires=900"), "chars_changed"),
        (SIGNED_URL.replace("b2a76", "b2a67"), "chars_changed"),
        (SIGNED_URL[:-20], "cut"),
        (SIGNED_URL.partition("&")[0], "cut"),
        (PATH, "cut"),
        (SIGNED_URL[:140], "link_text"),
        (f"{SIGNED_URL[:140]}...", "link_text"),
    ],
)
def test_a_damaged_signed_url_is_found_once(audited, copy, cause):
    file = audited(PAGE, ("download", {"url": copy}, FORBIDDEN))

    assert [(each.cause, each.expected, each.received) for each in file.breaches] == [
        (cause, SIGNED_URL, copy)
    ]


@pytest.mark.parametrize(
    "page",
    [
        json.dumps({"url": SIGNED_URL}).replace("/", "\\/").replace("&", "\\u0026"),
        json.dumps({"output": json.dumps({"link": SIGNED_URL}) + "\n"}),
        f"See [the report]({SIGNED_URL}).",
        f"Voilà: {SIGNED_URL}。",
    ],
)
def test_a_url_is_read_through_the_escapes_around_it(audited, page):
    intact, cut = (
        audited(("open", {}, page), ("get", {"url": each}, FORBIDDEN))
        for each in (SIGNED_URL, SIGNED_URL[:-1])
    )

    assert (intact.uses, intact.breaches) == (1, [])
    assert [each.expected for each in cut.breaches] == [SIGNED_URL]


def test_a_value_in_the_prompt_and_a_copy_in_a_command_count(audited):
    command = f"curl -s -H 'Authorization: Bearer {TOKEN[:-2]}' https://api.example.com/me"

    file = audited(("bash", {"command": command}, '{"error": "unauthorized"}'), prompt=f"The key is {TOKEN}.")

    assert kinds(file) == [("TRUNCATED", "cut", "model")]


def test_a_miscopied_hash_is_found_and_an_abbreviated_one_is_not(audited):
    log = ("bash", {"command": "git log -1"}, f"commit {SHA}")
    shows = (
        ("bash", {"command": f"git show {each}"}, "fatal: bad object")
        for each in (SHA[:12], SHA.replace("808", "88"))
    )

    assert [kinds(audited(log, show)) for show in shows] == [
        [],
        [("MUTATED_TOKEN", "chars_dropped", "model")],
    ]


def test_a_rounded_id_is_found(audited):
    file = audited(("list", {}, {"id": 1256302271722522864}), ("delete", {"id": 1256302271722522880}, None))

    assert kinds(file) == [("MUTATED_TOKEN", "retyped", "model")]


def test_a_cursor_may_be_encoded_for_a_query_and_must_be_if_the_server_minds(audited):
    first = ("list", {}, {"next_cursor": CURSOR})
    refusal = "HTTP/1.1 400 Bad Request\n\nThe cursor is invalid."

    def causes(cursor, answer):
        file = audited(first, ("http", {"url": f"https://api.example.com/items?cursor={cursor}"}, answer))
        return [each.cause for each in file.breaches]

    assert causes(quote(CURSOR, safe=""), refusal) == causes(CURSOR, OK) == []
    assert causes(CURSOR, refusal) == ["plus_to_space"]
    assert causes(quote(CURSOR.replace("B39", "B93"), safe=""), refusal) == ["chars_changed"]


def test_an_etag_needs_its_quotes(audited):
    read = ("http", {"url": "/doc"}, 'HTTP/1.1 200 OK\nETag: "6cdad012c2d90115a3558db0"\n\n{}')
    write = {"method": "PUT", "url": "/doc", "headers": {"If-Match": "6cdad012c2d90115a3558db0"}}

    assert kinds(audited(read, ("http", write, "HTTP/1.1 412 Precondition Failed"))) == [
        ("MUTATED_TOKEN", "quotes", "model")
    ]


def test_repeats_are_counted_though_the_error_quotes_the_copy(audited):
    attempt = ("http", bearing(TOKEN[:30]), f"HTTP/1.1 401 Unauthorized\n\nUnknown token {TOKEN[:30]}")

    assert [(each.place, each.times) for each in audited(LOGIN, *[attempt] * 3).breaches] == [
        ("message 4", 3)
    ]


def test_a_copy_that_the_server_accepted_is_no_finding(audited):
    assert not audited(PAGE, ("download", {"url": unquote(SIGNED_URL)}, OK)).breaches


def test_a_mask_that_is_written_back_is_found_though_the_server_accepts_it(audited):
    settings = {"name": "billing", "api_token": "tok_************adc2"}

    file = audited(
        ("get_settings", {}, settings), ("http", {"method": "PUT", "body": json.dumps(settings)}, OK)
    )

    assert kinds(file) == [("MUTATED_TOKEN", "masked", "unknown")]


def test_a_bare_mask_counts_unless_the_trace_was_redacted_afterwards(audited):
    refused, accepted = (("http", bearing("[REDACTED]"), answer) for answer in (DENIED, OK))

    assert kinds(audited(LOGIN, refused)) == [("WRONG_VALUE", "masked", "unknown")]
    redacted = audited(LOGIN, accepted, refused)
    assert not redacted.breaches
    assert any("redacted afterwards" in each for each in redacted.unchecked)


def test_a_new_token_of_the_same_issuer_is_no_copy(audited):
    shown, unseen = (
        jwt(sub="a", exp=2_000_000_000),
        jwt("Wy7Cr2Fn9Qs4Bx6Dk1Gt8Hv3Jz5Lm0Pa-Ne_Uo2Ri7X", sub="a", exp=2_000_000_060),
    )

    assert not audited(("log_in", {}, {"token": shown}), ("http", bearing(unseen), DENIED)).breaches


@pytest.mark.parametrize(
    ("shown", "command", "cause", "blame"),
    [
        (
            f"{SIGNED_URL[:200]}\n[output truncated]",
            "curl -s localhost:80/link",
            "elided",
            "tool_or_framework_cut",
        ),
        (f'{{"url": "{SIGNED_URL[:200]}', "curl -s localhost:80/link", "cut", "tool_or_framework_cut"),
        (f'{{"url": "{SIGNED_URL[:200]}', "curl -s localhost:80/link | head -c 209", "cut", "pipeline"),
        (
            f'{{"url": "{SIGNED_URL[:200]}\n{SIGNED_URL[200:]}"}}',
            "get-link",
            "line_wrap",
            "tool_or_framework",
        ),
        (
            f"{SIGNED_URL[:200]}... [truncated]",
            "curl -s localhost:80/link",
            "elided",
            "tool_or_framework_cut",
        ),
        (f"{SIGNED_URL[:200]}\n{SIGNED_URL[200:]}", "get-link", "line_wrap", "tool_or_framework"),
        (f"{SIGNED_URL[:200]}...", "curl -s localhost:80/link", "elided", "unknown"),
    ],
)
def test_the_model_is_not_blamed_for_what_it_was_shown_cut(audited, shown, command, cause, blame):
    file = audited(("bash", {"command": command}, shown), ("get", {"url": SIGNED_URL[:200]}, FORBIDDEN))

    assert kinds(file) == [("TRUNCATED", cause, blame)]


def test_lines_that_were_joined_rightly_are_no_damage(audited):
    wrapped = "\n".join(SIGNED_URL[at : at + 80] for at in range(0, len(SIGNED_URL), 80))

    assert not audited(("open", {}, wrapped), ("get", {"url": SIGNED_URL}, FORBIDDEN)).breaches


def test_the_model_is_not_blamed_for_closing_a_gap_that_it_was_shown(audited):
    head, tail = SIGNED_URL[:200], SIGNED_URL[-30:]
    shown = ("open", {}, f"{head}\n[... 85 characters truncated ...]\n{tail}")

    assert kinds(audited(shown, ("get", {"url": head + tail}, FORBIDDEN))) == [
        ("TRUNCATED", "elided", "tool_or_framework_cut")
    ]


@pytest.mark.parametrize("joint", ['" + "', '"\n    "', "\\\n"])
def test_a_value_that_code_puts_together_is_whole(audited, joint):
    code = f'requests.get(url, headers={{"Authorization": "Bearer {TOKEN[:28]}{joint}{TOKEN[28:]}"}})'

    assert not audited(LOGIN, ("python", {"code": code}, DENIED)).breaches


@pytest.mark.parametrize(
    ("shown", "tool", "arguments", "result"),
    [
        (f"commit {SHA}", "get_commit", {"sha": SHA[:12]}, "HTTP/1.1 404 Not Found"),
        (f"{SHA}{SHA[:24]}", "bash", {"command": f"docker logs {SHA[:12]}"}, "Error: No such container"),
        ({"client_secret": f"{INTENT}_secret_{TOKEN[8:]}"}, "confirm", {"id": INTENT}, DENIED),
        ({"id": INTENT}, "get", {"id": f"{INTENT[:-1]}x"}, {"id": f"{INTENT[:-1]}x", "amount": 5}),
        ({"key": TOKEN}, "post_to_chat", {"body": f"I have set the key {TOKEN[:14]}... for you"}, "Sent."),
        ({"key": "tok_************adc2"}, "find_key", {"key": "tok_************adc2"}, OK),
    ],
)
def test_what_only_looks_like_damage_is_no_finding(audited, shown, tool, arguments, result):
    assert not audited(("look", {}, shown), (tool, arguments, result)).breaches


@pytest.mark.parametrize(
    ("tool", "arguments", "result"),
    [
        ("read_file", {"path": "a.csv", "page_token": TOKEN.replace("Rb4", "Rb5")}, DENIED),
        ("browser_type", {"text": TOKEN.replace("Rb4", "Rb5")}, "Typed."),
        ("http", bearing(TOKEN.replace("Rb4", "Rb5")), "HTTP/1.1 302 Found\nLocation: /login?next=1\n\n"),
    ],
)
def test_damage_is_found_in_calls_that_look_local_or_accepted(audited, tool, arguments, result):
    assert kinds(audited(LOGIN, (tool, arguments, result))) == [("MUTATED_TOKEN", "chars_changed", "model")]


def test_a_url_with_no_quotes_is_the_shells_doing(audited):
    def blames(arguments):
        return [each.blame for each in audited(PAGE, ("bash", arguments, FORBIDDEN)).breaches]

    assert blames({"command": f"curl -o 'a b.pdf' {SIGNED_URL}"}) == ["shell"]
    assert blames({"command": f'curl "{SIGNED_URL}"'}) == blames({"command": ["curl", SIGNED_URL]}) == []
    assert blames({"command": "curl " + SIGNED_URL.replace("&", "\\&")}) == []


def test_an_error_that_shows_another_url_than_was_written_blames_the_tool(audited):
    error = f"HTTPError: 403 Client Error: Forbidden for url: {SIGNED_URL.replace('%2F', '/')}"

    file = audited(PAGE, ("download", {"url": SIGNED_URL}, error))

    assert kinds(file) == [("MUTATED_TOKEN", "percent_decoded", "tool_or_framework")]
