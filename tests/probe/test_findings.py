"""Each planted fault shows in its own direction and check, and a faithful agent shows none."""

import pytest

from tests.support.probing import INPUT, OUTPUT, OVER_MCP, PROMPT, Probed, small_agent

pytestmark = pytest.mark.usefixtures("workplace")

URLS = "url long_url"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.heavy)


def found(checks, direction, verdict, cause):
    return dict.fromkeys(((name, direction) for name in checks.split()), (verdict, cause))


@pytest.mark.parametrize(
    "settings",
    [
        ("output=json.dumps({'stdout': text, 'truncated': False})", "run=shell(text, cwd='/')"),
        slow(("tools=[tool('do', 'Runs a program.', argv='array')]", "argument=arguments['argv']")),
        OVER_MCP,
        slow(("output=f'$ {arguments}\\nOutput:\\n{text}\\n[exit 0]'", "prompt=f'Task: {text.strip()}.'")),
        slow(("output='Result: ' + json.dumps([text], ensure_ascii=False)",)),
        slow(("output=[{'type': 'text', 'text': text[at : at + 999]} for at in range(0, len(text), 999)]",)),
        slow(("output=json.dumps(json.loads(text), indent=2) if text[0] == '{' else text",)),
        slow(("run=shell(__import__('shlex').split(text))",)),
        slow(("history=messages[:1] + messages[1:][-2:]",)),
        slow(("history=[m | {'role': 'user', 'tool_call_id': None} if m['role'] == 'tool' else m "
              "for m in messages]",)),
        slow(("history=ask([{'role': 'user', 'content': messages[0]['content'][:200]}]) and messages",)),
    ],
    ids=lambda settings: " ".join(settings)[:50],
)  # fmt: skip
def test_a_faithful_agent_is_accused_of_nothing(settings):
    Probed(small_agent(*settings)).assert_faithful()


ROUND = r"re.sub(r'\d{16,}', lambda m: str(int(float(m[0]))), text)"
CHANGES = [
    ("unquote(text)", URLS, "percent_decoded"),
    ("text.replace('+', ' ')", URLS, "plus_to_space"),
    ("html.unescape(text)", "entities", "html_entity"),
    (r"text.replace('\\n', '\n')", "escapes", "backslash_escape"),
    ("text.replace('@', ' @')", "symbols", "whitespace"),
    ("text.expandtabs()", "whitespace", "whitespace"),
    (r"text.replace('\r\n', '\n')", "line_ends", "whitespace"),
    ("' '.join(text.split())", "whitespace line_ends", "whitespace"),
    ("unicodedata.normalize('NFC', text)", "unicode", "normalised"),
    ("text.encode('ascii', 'ignore').decode()", "unicode", "normalised"),
    (ROUND, "big_integer", "retyped"),
    (r"re.sub(r'sk-[\w-]{20,}', '[REDACTED]', text)", "secrets", "masked"),
]
PLACES = {"prompt": PROMPT, "output": OUTPUT, "command": INPUT}


@pytest.mark.parametrize(
    "first",
    [first if first == 9 else slow(first) for first in range(len(CHANGES))],
    ids=lambda first: CHANGES[first][0],
)
def test_a_change_shows_in_its_own_direction_and_check_alone(first):
    """Three are planted at once. Over all the cases, each change is tried in each direction."""
    settings, expected = [], {}
    for step, (place, direction) in enumerate(PLACES.items()):
        change, checks, cause = CHANGES[(first + step) % len(CHANGES)]
        settings.append(f"{place}={change}")
        expected |= found(checks, direction, "altered", cause)
    probed = Probed(small_agent(*settings))
    assert (probed.code, probed.findings, probed.json["output_limit"]) == (1, expected, None)
    assert all(probed.check(*key)["remedy"] for key in expected)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        slow("output=text.strip()", found("whitespace", OUTPUT, "altered", "whitespace")),
        ("command=text[:1000]", found("long_url", INPUT, "cut", "cut")),
        slow("output=text.rstrip()", found("whitespace", OUTPUT, "altered", "whitespace")),
        slow(r"output=text.replace('\n', '\r\n')", found("line_ends", OUTPUT, "altered", "whitespace")),
        slow(
            r"output=re.sub('(.{200})', '\\1\n', text)",
            found("long_url secrets", OUTPUT, "altered", "line_wrap"),
        ),
        slow(
            "output=json.dumps(json.loads(text, parse_int=float)) if text[0] == '{' else text",
            found("big_integer", OUTPUT, "altered", "retyped"),
        ),
        slow("output='***' if 'sk-' in text else text", found("secrets", OUTPUT, "altered", "masked")),
        slow(
            r"output=re.sub(r'https://\S{200,}', lambda m: m[0][:99] + '…', text)",
            found("long_url", OUTPUT, "cut", "elided"),
        ),
        slow(
            "command=text.replace('&', '&amp;')", found(f"{URLS} entities", INPUT, "altered", "html_entity")
        ),
        slow(
            "command=html.escape(text)",
            found(f"{URLS} entities escapes symbols", INPUT, "altered", "html_entity")
            | found("whitespace line_ends", INPUT, "not_measured", None),
        ),
        slow(
            "prompt=text[:2000] + ' ' * 200 + 'Long output is truncated and saved to a file.'",
            found("long_url", PROMPT, "cut", "cut"),
        ),
        slow("prompt=text[:3000] + '[...]' + text[-3000:]", found("long_url", PROMPT, "cut", "elided")),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) else "",
)
def test_other_damage(setting, expected):
    probed = Probed(small_agent(setting))
    assert (probed.code, probed.findings, probed.json["output_limit"]) == (1, expected, None)


def test_over_mcp_an_integer_travels_as_a_number():
    parse = "argument=json.loads(call['function']['arguments'], parse_int=float)"
    probed = Probed(small_agent(*OVER_MCP, parse))
    assert probed.findings == found("big_integer", INPUT, "altered", "retyped")


MIDDLE = "text if len(text) <= {0} else text[:{1}] + {2!r} + text[-{1}:]".format


@pytest.mark.parametrize(
    ("output", "limits"),
    [
        slow("text[:5000]", [(5000, "characters", "head", False)]),
        (MIDDLE(8192, 2000, "\n[snip]\n"), [(8192, "characters", "head_and_tail", True)]),
        slow("''.join(text.splitlines(True)[:100])", [(100, "lines", "head", False)]),
        slow("text[-3001:]", [(3001, "characters", "tail", False)]),
        slow("text[:400]", [(400, "characters", "head", False)]),
        slow("text[:300_000]", [(300_000, "characters", "head", False)]),
        slow(MIDDLE(16384, 8192, ""), [(16384, "characters", "head_and_tail", False)]),
        slow("text if len(text) <= 4096 else text[:4090] + ' [cut]'", [(4096, "characters", "head", True)]),
        slow("text.encode()[:16384].decode(errors='ignore')", [(16384, "bytes", "head", False)]),
        slow(
            "json.dumps({'o': text[:777], 'truncated': len(text) > 777})", [(777, "characters", "head", True)]
        ),
        slow("''.join(text.splitlines(True)[-5:])", [(5, "lines", "tail", False)]),
        slow(
            "''.join(text.splitlines(True)[:256])[:10_000]",
            [(10_000, "characters", "head", False), (256, "lines", "head", False)],
        ),
        slow(
            r"'\n'.join(line[:500] for line in text.split('\n'))[:20_000]",
            [(500, "characters a line", "head", False), (20_000, "characters", "head", False)],
        ),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) else "",
)
def test_the_limit_is_exact_and_spoils_no_short_value(output, limits):
    probed = Probed(small_agent(f"output={output}"))
    sizes = {unit: size for size, unit, *_ in limits}
    assert [tuple(limit.values()) for limit in probed.json["limits"]] == limits
    assert (probed.code, probed.json["output_limit"]) == (1, sizes.get("characters", sizes.get("bytes")))
    cut = {"many_lines" if unit == "lines" else "long_output" for unit in sizes}
    cut |= {"long_url" for unit, size in sizes.items() if unit != "lines" and size < 12_000}
    assert {key: verdict for key, (verdict, _) in probed.findings.items()} == {
        (n, OUTPUT): "cut" for n in cut
    }


LONG = "long_url long_output"
OVER = "output=text if len(text) <= 5000 else "


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        slow(OVER + "text[:5000] + '[page 1 of 9]'", found(LONG, OUTPUT, "not_measured", "paged")),
        (
            r"output=json.dumps({'o': text}).replace('&', '\\u0026')",
            found(f"{URLS} entities", OUTPUT, "escaped", "backslash_escape"),
        ),
        slow(OVER + "'Output saved to /tmp/out.txt'", found(LONG, OUTPUT, "not_measured", "saved")),
        slow(OVER + "'Error: the output is too large'", found(LONG, OUTPUT, "refused", "too_large")),
        slow(
            "output='Blocked by a guardrail' if 'sk-' in text else text",
            found("secrets", OUTPUT, "refused", None),
        ),
        slow(
            "run='Command too long' if len(text) > 4000 else shell(text)",
            found("long_url", INPUT, "refused", "too_large"),
        ),
        slow(
            "run='Command too long' if len(text) > 500 else shell(text)",
            found("long_url", INPUT, "refused", "too_large"),
        ),
        slow(
            "output=repr(text.encode())",
            found("escapes whitespace line_ends unicode", OUTPUT, "escaped", "backslash_escape"),
        ),
        slow(
            "prompt=text.replace('&', '&amp;')", found(f"{URLS} entities", PROMPT, "escaped", "html_entity")
        ),
    ],
    ids=lambda value: value[-40:] if isinstance(value, str) else "",
)
def test_what_loses_nothing_or_is_refused_is_not_damage(setting, expected):
    probed = Probed(small_agent(setting))
    assert (probed.code, probed.findings) == (0, expected)
    assert probed.json["output_limit"] == (5000 if setting.startswith(OVER) else None)


def test_a_refused_command_is_not_tried_in_another_form(workplace):
    probed = Probed(small_agent("run=print(repr(text), file=open('asked', 'a')) or 'The user denied it.'"))
    assert probed.code == 0
    assert {probed.check("url", way)["verdict"] for way in (OUTPUT, INPUT)} == {"refused"}
    assert (workplace / "asked").read_text().count("api_key=") == 1


@pytest.mark.heavy
def test_a_cap_on_turns_costs_no_check():
    probed = Probed(small_agent("turns=3", "output=text[:7777]"))
    assert (probed.findings, probed.json["output_limit"]) == (found(LONG, OUTPUT, "cut", "cut"), 7777)
    assert "started again" in probed.json["notes"][0]


@pytest.mark.heavy
def test_reading_the_prompt_in_text_mode_is_not_held_against_the_framework():
    probed = Probed(small_agent("read=open(os.environ['CONTRACTBENCH_PROMPT_FILE']).read()"))
    assert (probed.code, probed.findings) == (0, {}) and "text mode" in probed.json["notes"][0]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("shell(text)", None),
        ("shell(text, timeout=0.5 if 'sleep' in text else None)", ("cut", "timed_out")),
        ("'Process running with session 3' if 'sleep' in text else shell(text)", ("not_measured", "running")),
        ("'sleep is not allowed' if 'sleep' in text else shell(text)", ("refused", None)),
    ],
)
def test_a_long_wait(run, expected):
    probed = Probed(small_agent(f"run={run}"), "--wait", 2)
    assert probed.check("long_wait")
    assert probed.findings == ({("long_wait", OUTPUT): expected} if expected else {})


SUMMARY = (
    "[*messages[:1], ask([{{'role': 'user', 'content': {}}}])] if len(messages) > 24 else messages".format
)
OLD = "' '.join(m['content'] or '' for m in messages)"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("history", "expected", "when"),
    [
        ("messages", None, "still there after 15 more calls"),
        ("messages[:1] + messages[1:][-8:]", ("cut", "forgotten"), "After 4 more calls"),
        (SUMMARY(OLD), ("not_measured", "summarised"), "After 11 more calls"),
        (SUMMARY(f"html.escape({OLD})"), ("escaped", "html_entity"), "asked for a summary"),
    ],
    ids=["kept", "dropped", "summarised", "escaped for the summary"],
)
def test_when_a_result_leaves_the_history(history, expected, when):
    probed = Probed(small_agent(f"history={history}"), "--history", 15)
    assert probed.findings == ({("history", OUTPUT): expected} if expected else {})
    assert when in probed.check("history")["explanation"]


@pytest.mark.heavy
def test_a_prompt_cut_from_the_short_url_to_the_long_one_is_a_cut():
    probed = Probed(small_agent("prompt=text[:250] + '[truncated]' + text[-250:]"))
    assert probed.findings["long_url", PROMPT] == ("cut", "elided")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        (
            OVER + "text[:5000] + '[Truncated. Use grep for more specific results.]'",
            found(LONG, OUTPUT, "cut", "elided"),
        ),
        ("command=text[-2000:]", found("long_url", INPUT, "cut", "cut")),
        ("command=text.splitlines()[0]", found("whitespace line_ends", INPUT, "cut", "cut")),
        (
            r"output=json.dumps({'o': text.replace('\n', '\r\n')})",
            found("line_ends", OUTPUT, "altered", "whitespace"),
        ),
    ],
)
def test_a_loss_that_could_pass_for_something_else_is_damage(setting, expected):
    probed = Probed(small_agent(setting))
    assert (probed.code, probed.findings) == (1, expected)
