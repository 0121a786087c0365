"""Real shells run what `restore` gives. A hostile value would leave a file named `pwned`."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contractbench import Guard, GuardError
from tests.support.guarding import refusal, signed_url, token

TOUCH = "touch${IFS}pwned"
PLAIN = signed_url()
HOSTILE = f"{PLAIN}&a=*?#;{TOUCH};$({TOUCH})`{TOUCH}`|{TOUCH}&';{TOUCH};'$({TOUCH})!!{{a,b}}~%s[a]$HOME$"
TOKEN, DASHED = token(1), f"-o{token(2)}"

# Each gives curl the one argument <H>, or the text between the marks below.
FOR_ANY_VALUE = [
    "curl H",
    "curl 'H'",
    'curl "H"',
    "curl ''H\"\"",
    "  curl \\\n  H # it's H",
    "# it's a comment\ncurl H",
    "true && curl H; true",
    "(curl H) | cat",
    "{ curl H; } 2>&1",
    "if true; then curl H; fi",
    "case a in a) curl H;; esac",
    'for u in H; do curl "$u"; done',
    'U=H; curl "$U"',
    'export U="H"\ncurl "${U}"',
    'f() { curl "$1"; }; f H',
    'echo "$(curl H)"',
    'echo "$(echo "$(curl "H")")"',
    'curl "$(printf %s H)"',
    'curl "$(printf H)"',
    'curl "$(cat <<EOF\nH\nEOF\n)"',
    "cat >u <<'EOF'\nH\nEOF\ncurl \"$(cat u)\"",
    'cat >u <<-EOF\n\tH\n\tEOF\ncurl "$(cat u)"',
    "cat <<EOF\n$(curl H)\nEOF",
    "cat >/dev/null <<EOF\nit's\nEOF\ncurl H",
    'x=`echo "\'"`; y=$((1<<2)); z=${x:-"}"}; curl H',
    'bash -c "curl H"',
    "sh -c 'curl H'",
    "sh -ec 'curl \"H\"'",
    "bash -o pipefail -c \"sh -c 'curl H'\"",
    "sh -c 'curl \"$1\"' _ H",
    "env A=1 timeout 5 sh -c 'curl H'",
    "find . -maxdepth 0 -exec sh -c 'curl H' \\;",
    "eval curl H",
    "eval \"curl 'H'\"",
    "ssh -p 22 host curl H",
    "ssh host \"curl 'H'\"",
    "sh <<EOF\ncurl H\nEOF",
    "ssh host <<'EOF'\ncurl H\nEOF",
    "sh <<'EOF'\ncurl \"H\"\nEOF",
    "cat >run.sh <<'EOF'\ncurl H\nEOF\nsh run.sh",
    "echo 'curl H' >run; . ./run",
    "echo \"curl $(echo x | sed 's/x/y/')\" >/dev/null; curl H",
    "curl \"$(echo x | sed 's/x/H/')\"",
    "unheard-of H",
]
IN_BASH = ["sh <<< 'curl H'", "cat <(curl H)", 'a=(x H); curl "${a[1]}"']
FOR_AN_ORDINARY_URL = [
    "echo H | xargs curl",
    'curl "$(awk \'BEGIN { print "H" }\')"',
    f'curl "$({sys.executable} -S -c \'print("H")\')"',
    f"{sys.executable} -S - >u <<'EOF'\n# it's here\nprint('H')\nEOF\ncurl \"$(cat u)\"",
]
NEVER = [
    "true; H",
    "sudo -u ada H --help",
    "env H true",
    "find . -exec H \\;",
    "echo `curl H`",
    "echo ${U:-H}",
    "echo $((H + 1))",
    "(( H ))",
    "[[ H -eq 1 ]]",
    "let H",
    "export H",
    "printf -v H %s x",
    "echo $H",
    "echo \\H",
    "echo x > H",
    "curl 'H",
    "cat <<EOF\nH",
    "echo $(case a in a) curl H;; esac)",
    "eval H",
    "sh -c H",
    "sh H",
    "docker run -e T=H image sh -c H",
    "true &>/dev/null H",
    ". H",
    "echo H | sh",
    "echo 'curl H' | bash -s",
    "echo H | ssh host",
    "echo H | python3",
    "echo H | xargs -I{} sh -c 'curl {}'",
    "printf 'curl %s' H > run.sh",
    "echo 'curl H' | tee run.sh",
    'U=H; eval "curl $U"',
    'U=H; sh -c "curl $U"',
    "U=H sh -c 'eval $U'",
    "U=H; $U",
    "$(echo H) x",
    "sh <(echo H)",
    'f() { eval "$1"; }; f H',
    "PROMPT_COMMAND=H true",
    "trap 'curl H' EXIT",
    "watch curl H",
    "python3 -c 'print(H)'",
    "sed 'H' file",
    "sed -e p -e '/H/d' file",
    "ssh -o ProxyCommand=H host",
]
NOT_FOR_A_HOSTILE_VALUE = [
    "curl $'H'",
    "python3 -c 'print(\"H\")'",
    "node -e \"fetch('H')\"",
    "sqlite3 db \"insert into t values ('H')\"",
    "U=H; python3 -c \"print('$U')\"",
    "echo H | xargs curl",
    'U=H; sed "s/a/$U/" file',
    "python3 -c 'import os; os.system(\"curl H\")'",
    "python3 -c 'import os, sys; os.system(\"curl \" + sys.argv[1])' 'H'",
    'Q="\'"; sh -c "curl ${Q}H${Q}"',
    "npx concurrently 'curl H'",
    "ruby -e 'puts `curl H`'",
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A stand-in curl prints its arguments, and a stand-in ssh gives its words to a shell."""
    programs, folder = tmp_path_factory.mktemp("bin"), tmp_path_factory.mktemp("work")
    showing = "printf '<%s>' \"$@\""
    for name, text in {
        "curl": showing,
        "unheard-of": showing,
        "ssh": '[ "$1" = -p ] && shift 2; shift; exec sh -c "${*:-sh}"',
    }.items():
        (programs / name).write_text(f"#!/bin/sh\n{text}\n")
        (programs / name).chmod(0o755)

    def run(argv):
        environment = {"PATH": f"{programs}{os.pathsep}{os.defpath}", "HOME": str(folder)}
        done = subprocess.run(
            argv, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        with suppress(FileNotFoundError):
            (folder / "pwned").unlink()
            return "pwned"
        return done.stdout.strip()

    return run


def written(template, value):
    guard = Guard()
    handle = guard.shield(value)
    assert handle.isidentifier()
    return guard, template.replace("H", handle)


def restored(template, value):
    guard, command = written(template, value)
    return guard.restore({"command": command})["command"]


@pytest.mark.parametrize("template", ["curl H", 'curl "H"', "curl 'H'", "cat <<EOF\nH\nEOF"])
def test_the_hostile_value_runs_where_it_is_only_pasted_in(template, run):
    assert run(["bash", "-c", template.replace("H", HOSTILE.replace("#", "").rstrip("$"))]) == "pwned"


@pytest.mark.parametrize("template", FOR_ANY_VALUE + IN_BASH)
def test_a_value_arrives_as_one_literal_word(template, run):
    for shell, value in [("bash", HOSTILE), ("sh", HOSTILE), ("bash", PLAIN)]:
        if shell == "bash" or template not in IN_BASH:
            assert run([shell, "-c", restored(template, value)]) == f"<{value}>"


@pytest.mark.parametrize("template", [*FOR_AN_ORDINARY_URL, "curl $'H'"])
def test_an_ordinary_url_may_stand_where_a_hostile_one_may_not(template, run):
    assert run(["bash", "-c", restored(template, PLAIN)]) == f"<{PLAIN}>"


@pytest.mark.parametrize(
    ("template", "value"),
    [(each, value) for each in NEVER for value in (HOSTILE, TOKEN)]
    + [(each, HOSTILE) for each in NOT_FOR_A_HOSTILE_VALUE],
    ids=lambda each: each[:40],
)
def test_where_a_value_might_run_the_model_is_told_how_to_write_it(template, value):
    guard, command = written(template, value)
    message = refusal(guard, {"command": command})
    assert "curl 'HANDLE'" in message and value[-20:] not in message


@pytest.mark.parametrize(
    "template",
    [
        "source .venv/bin/activate && curl -s 'H' | python3 -m json.tool",
        "curl -fsSL 'H' | bash",
        "T='H'; for i in 1 2; do curl -s \"$T\" | jq -r .a; sleep $((i * 2)); done",
        "python3 fetch.py --header 'X: H'",
        "python3 -c 'import sys; print(sys.argv[1])' 'H'",
        "jq --arg u 'H' '.url = $u' in.json",
        "git clone 'H' && bash build.sh",
        "docker run --rm -e 'URL=H' image",
        "sudo -u ada wget -O out 'H'",
        "cat > get.py <<'EOF'\nimport requests\nrequests.get('H')\nEOF\npython3 get.py",
    ],
)
def test_everyday_commands_get_the_exact_bytes(template):
    assert restored(template, PLAIN) == template.replace("H", PLAIN)


def test_a_value_that_starts_with_a_dash_never_becomes_an_option(run):
    for template in ("curl H", 'curl -s "H"', "rm H", "sh -c 'curl H'", "printf H", 'U=H; curl "$U"'):
        guard, command = written(template, DASHED)
        assert "put -- before" in refusal(guard, command)
    guard, handle = written("H", DASHED)
    assert "put -- before it" in refusal(guard, ["curl", handle])
    for option in ("--", "-d"):
        assert run(["sh", "-c", restored(f"curl {option} H", DASHED)]) == f"<{option}><{DASHED}>"


@pytest.mark.parametrize(
    ("arguments", "argv"),
    [
        ("curl H", lambda command: ["bash", "-c", command]),
        ("U=H", lambda command: ["bash", "-c", f'{command}; curl "$U"']),
        ("unheard-of H", lambda command: ["bash", "-c", command]),
        ('U=H\ncurl "$U"', lambda command: ["bash", "-c", command]),
        ({"input": "curl H"}, lambda call: ["bash", "-c", call["input"]]),
        ({"steps": [{"cmd": "curl H"}]}, lambda call: ["bash", "-c", call["steps"][0]["cmd"]]),
        ({"commands": ["true", "curl H"]}, lambda call: ["bash", "-c", call["commands"][1]]),
        ({"path": "get.sh", "content": "curl H"}, lambda call: ["bash", "-c", call["content"]]),
        ('{"command": "curl \\"H\\""}', lambda text: ["bash", "-c", json.loads(text)["command"]]),
        (["bash", "--noprofile", "-ec", "curl H"], list),
        ({"command": ["sh", "-c", "curl H"]}, lambda call: call["command"]),
        ({"command": "sh", "args": ["-c", "curl H"]}, lambda call: ["sh", *call["args"]]),
        (["curl", "H"], list),
    ],
)
def test_a_command_is_safe_with_no_flag(arguments, argv, run):
    guard, text = written(json.dumps(arguments), HOSTILE)
    assert run(argv(guard.restore(json.loads(text)))) == f"<{HOSTILE}>"


def test_a_command_that_a_server_suggests_is_quoted_too(run):
    guard, url = Guard(), f"{PLAIN};reboot"
    assert run(["bash", "-c", guard.restore(guard.shield(f"curl {url}"))]) == f"<{url}>"


@pytest.mark.parametrize(
    "arguments",
    [
        "H",
        "Bearer H",
        "a=1&link=H",
        "Download it from H today",
        "the link is H",
        '{"url": "H"}',
        {"url": "H", "headers": {"Authorization": "bearer H"}, "body": "curl H"},
        {"path": "notes.txt", "content": "curl H"},
        {"code": "H"},
        ["H", "H"],
    ],
)
def test_what_is_no_command_gets_the_exact_bytes(arguments):
    guard, text = written(json.dumps(arguments), HOSTILE)
    assert guard.restore(json.loads(text)) == json.loads(json.dumps(arguments).replace("H", HOSTILE))


def test_the_flag_overrides_the_guess():
    guard, handle = written("H", PLAIN)
    assert guard.restore({"command": f"curl {handle}"}, shell=False) == {"command": f"curl {PLAIN}"}
    assert guard.restore(f"Get the {handle}", shell=True) == f"Get the '{PLAIN}'"


def test_the_source_of_a_code_tool_takes_a_value_only_inside_a_string():
    guard, code = written("r = get('H')", PLAIN)
    assert guard.restore({"code": code}) == {"code": f"r = get('{PLAIN}')"}
    guard, code = written("r = get('H')", HOSTILE)
    assert "which this value could end" in refusal(guard, {"code": code})


PIECES = [
    *(
        "H",
        "H",
        "H",
        " ",
        " ",
        "'",
        '"',
        "\\",
        "$",
        "$(",
        ")",
        "(",
        "`",
        "${x:-",
        "}",
        "$'",
        "#",
        "\n",
        ";",
        "|",
    ),
    *(
        "curl ",
        "echo ",
        "sh -c ",
        "eval ",
        "<<E\n",
        "<<'E'\n",
        "\nE\n",
        "x=",
        "$x",
        "sh",
        '"H"',
        "'H'",
        "cat ",
    ),
]


@settings(max_examples=250)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=9))
def test_no_jumble_of_shell_syntax_lets_a_value_run(run, pieces):
    with suppress(GuardError):
        assert run(["bash", "-c", restored(f"curl {''.join(pieces)} H", HOSTILE)]) != "pwned"
