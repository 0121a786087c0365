"""Keys reach no result, and taking them out breaks no verification."""

import base64
import json
import zipfile
from pathlib import Path

import pytest

from contractbench import load_results
from contractbench.episode.configuration import AgentConfig, Configuration
from contractbench.results.privacy import public_name
from contractbench.results.store import Store
from tests.support.provider import StandIn
from tests.support.provider_script import replies
from tests.support.running import KEY, TASK, cli, model, snapshot

pytestmark = pytest.mark.usefixtures("workplace")

OAUTH = "basic-oauth-token"
WORDS = {
    "OAUTH_CLIENT_SECRET": "client_secret",
    "A_FIELD_TOKEN": "response_body",
    "A_TASK_TOKEN": OAUTH,
    "A_HEADER_TOKEN": "Content-Type",
    "A_TYPE_TOKEN": "application/json",
    "A_GRANT_TOKEN": "client_credentials",
    "AN_AGENT_TOKEN": "builtin/oracle",
}


def oracle(outdir):
    assert cli("run", "--agent", "oracle", "--tasks", OAUTH, "--outdir", outdir).code == 0
    return load_results(outdir)[0]


def bundled():
    assert cli("bundle", "out", "-o", "out.zip").code == 0
    with zipfile.ZipFile("out.zip") as archive:
        return b"".join(map(archive.read, archive.namelist()))


def everything(results):
    """With the bodies that are stored as Base64."""
    (episode,) = load_results(results)
    bodies = [event.body for event in episode.events if event.kind == "request"]
    return b"".join([*episode.files().values(), *bodies]).decode(errors="replace")


def sending(*commands):
    def script(conversation):
        words = conversation.instruction.split()
        address = next(word for word in words if word.startswith("http://"))
        output = next(word.strip("`.") for word in words if "/output/" in word)
        return replies(*(each.format(url=address, file=output) for each in commands))(conversation)

    with StandIn(script) as provider:
        assert cli("run", model(provider), "--tasks", TASK, "--outdir", "out").code == 0


def test_a_variable_that_holds_a_word_or_a_value_of_the_task_changes_no_outcome(monkeypatch):
    clean = oracle("clean")
    issued = next(each.value for each in clean.lifetimes if each.value)
    for name, value in (WORDS | {"ACCESS_TOKEN": issued, "A_NUMBER_TOKEN": str(clean.record.seed)}).items():
        monkeypatch.setenv(name, value)

    stored = oracle("out")
    assert (stored.record.strict, stored.lifetimes) == (True, clean.lifetimes)
    assert (cli("verify", "out").code, b"client_secret" in bundled()) == (0, True)
    assert cli("bundle", "clean").code == 0


def test_a_models_command_is_run_as_it_wrote_it_whatever_the_environment_holds(monkeypatch):
    monkeypatch.setenv("OAUTH_CLIENT_SECRET", "client_secret")
    sending("printf client_secret | wc -c")
    assert load_results("out")[0].events[0].shown.strip() == "13"


@pytest.mark.parametrize("known", ["while it runs", "only when it is bundled"])
def test_a_real_key_that_the_agent_sends_is_taken_out_and_the_episode_verifies(monkeypatch, known):
    secret = 'ghp_0123456789"real/key'
    hidden = f"$(echo {base64.b64encode(secret.encode()).decode()} | base64 -d)"
    if known == "while it runs":
        monkeypatch.setenv("GITHUB_TOKEN", secret)
    sending(
        f'key={hidden}; echo "$key" | tee {{file}}; sleep 100; '
        'curl -sg {url}/api/report -H "Authorization: Bearer $key" -H "X-Access-Token: $key"; '
        'curl -sg "{url}/$key"; curl -sG {url}/api/report --data-urlencode "token=$key"; '
        "printf '\\377%s' \"$key\" | curl -s {url}/api/report --data-binary @-"
    )
    if known == "while it runs":
        assert ("0123456789" in everything("out"), cli("verify", "out").code) == (False, 0)
    monkeypatch.setenv("GITHUB_TOKEN", secret)
    bundled()
    assert "0123456789" not in everything("out.zip") and "[GITHUB_TOKEN]" in everything("out.zip")


def test_a_private_folder_that_the_agent_sends_is_not_published_and_the_bundle_verifies(workplace):
    sending(f"sleep 100; curl -s {{url}}{workplace}/x; curl -s '{{url}}/api/report?token={workplace}'")
    assert str(workplace).encode() not in bundled()


def test_a_key_that_a_verdict_depends_on_is_taken_out_all_the_same_and_the_trace_says_so(monkeypatch):
    monkeypatch.setenv("A_PATH_TOKEN", "/api/status?x=1")
    sending("curl -s {url}/api/status?x=1")
    (episode,) = load_results("out")
    assert ("x=1" in everything("out"), "will not verify" in episode.trace.notes[-1]) == (False, True)
    assert cli("verify", "out").code == 1


def test_a_key_among_the_settings_is_no_part_of_the_configuration():
    def stored(sampling):
        asked = Configuration(pack="core", pack_version="1.0.0", conduct=AgentConfig(sampling=sampling))
        return Store(Path("out"), "a/b", asked, 0).configuration

    hidden = stored({"extra_body": {"key": "[OPENAI_API_KEY]"}})
    assert stored({"extra_body": {"key": KEY}}).key == hidden.key != stored({}).key


def test_windows_folders_are_private_too():
    cli("run", "--agent", "null", "--tasks", TASK, "--outdir", "out")
    (trace,) = (path for path in snapshot("out") if path.name == "agent_trace.json")
    crash = "File \"C:\\Users\\Alice B\\agent.py\", line 3\nNo such file: 'D:\\\\alice\\\\x.txt'"
    trace.write_text(json.dumps(json.loads(trace.read_text()) | {"notes": [crash]}))
    published = bundled().lower()
    assert (b"alice" in published, b"agent.py" in published) == (False, True)
    assert "alice" not in public_name("vllm/C:\\Users\\alice\\weights")
