import json
import os
import zipfile
from pathlib import Path

import pytest

from contractbench.results.privacy import public_name
from contractbench.version import __version__
from tests.support.provider import StandIn
from tests.support.provider_script import Fault, replies
from tests.support.running import TASK, cli, edit_json, model, null, records

pytestmark = pytest.mark.usefixtures("workplace")

BUNDLE = Path("contractbench-results.zip")


def contents(path=BUNDLE):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def rewrite(files):
    with zipfile.ZipFile(BUNDLE, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def test_a_bundle_describes_its_results_and_is_read_directly():
    with StandIn() as provider:
        cli("run", model(provider), "--tasks", TASK, "--k", 2, "--outdir", "out")
    assert cli("bundle", "out").code == 0
    manifest = json.loads(contents()["bundle.json"])
    (entry,) = manifest["results"]
    assert (manifest["suite"], manifest["contractbench_version"]) == ("public", __version__)
    expected = {"agent": "openai/gpt-4o", "models": ["gpt-4o"], "adapter": "model", "pack": "core", "runs": 2}
    assert expected.items() <= entry.items()
    assert cli("verify", BUNDLE).out == "Verified: 2.\n"
    (group,) = json.loads(cli("report", "--results-dir", BUNDLE, "--format", "json").out)["groups"]
    assert group["scored"] == 2


def test_the_same_results_give_the_same_bytes():
    cli(null())
    cli("bundle", "out")
    first = BUNDLE.read_bytes()
    assert cli("bundle", "--results-dir", "out").code == 0
    assert BUNDLE.read_bytes() == first


def test_no_key_path_or_address_is_published_and_it_still_verifies(workplace):
    secret = "sk-known-only-to-dotenv-0123"
    cli("run", "--agent", "oracle", "--tasks", TASK, "--sandbox", "local", "--outdir", "out")
    with StandIn(replies(f"echo {workplace}/notes $HOME $TMPDIR {secret}", Fault(500))) as provider:
        cli("run", model(provider, "vllm//srv/alice/weights"), "--tasks", TASK, "--outdir", "out")
    crash = (
        'File "/home/alice b/agent.py", line 3\nNo such file: /srv/alice/x at https://gpu.alice.example/v1'
    )
    edit_json(next(Path("out").glob("builtin*/*/*/agent_trace.json")), notes=[crash])
    scratch = Path(records("out")[f"builtin__oracle/run_0/{TASK}"]["site"]["output_dir"]).parents[1]
    Path(".env").write_text(f"OTHER_API_KEY={secret}\n")

    assert cli("bundle", "out").code == 0
    published = json.dumps(contents())
    for private in (
        secret,
        os.environ["OPENAI_API_KEY"],
        "alice",
        workplace,
        scratch.with_name(scratch.name[:3]),
        provider.url,
    ):
        assert str(private) not in published
    assert "agent.py" in published and "/root/output/report.json" in published
    assert cli("verify", BUNDLE).code == 0


def test_names_that_are_paths_stay_distinct_and_others_stay_as_they_are():
    assert public_name("vllm//a/model") != public_name("vllm//b/model")
    assert "alice" not in public_name("cmd:/home/alice/bin/agent --config=/home/alice/x.toml")
    assert public_name("together/meta-llama/Llama-3.1") == "together/meta-llama/Llama-3.1"


def test_one_agent_can_be_chosen():
    cli(null("--agent", "oracle"))
    assert "Did you mean" in cli("bundle", "out", "--agent", "builtin/nul").err
    cli("bundle", "out", "--agent", "builtin/null")
    assert {name.partition("/")[0] for name in contents()} == {"builtin__null", "bundle.json"}


def test_results_that_do_not_verify_are_not_bundled():
    cli(null())
    edit_json(next(Path("out").rglob("reward.json")), reward=1.0)
    ran = cli("bundle", "out")
    assert ran.code == 1 and "reward is 1.0" in ran.out
    assert ".partial" not in ran.out
    assert [path.name for path in Path().iterdir()] == ["out"]


def test_a_file_that_is_no_bundle_is_not_overwritten():
    cli(null())
    Path("thesis.zip").write_text("precious")
    assert cli("bundle", "out", "--output", "thesis.zip").code == 2
    assert Path("thesis.zip").read_text() == "precious"


@pytest.mark.parametrize(
    ("dropped", "finding"), [("run_1", "episodes of builtin/null is 2"), ("bundle.json", "missing")]
)
def test_a_bundle_with_something_taken_out_does_not_verify(dropped, finding):
    cli(null("--k", 2))
    cli("bundle", "out")
    rewrite({name: content for name, content in contents().items() if dropped not in name})
    ran = cli("verify", BUNDLE)
    assert ran.code == 1 and finding in ran.out
